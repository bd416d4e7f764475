package store

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// CopyFrom fills a new store on PostgreSQL with every row of one in SQLite.
func (tx Tx) CopyFrom(source Reader) error {
	// The triggers want a memory before its parts, and refuse a tombstone once its id is marked as erased.
	tables, err := all(source, value[string], `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'goose_*' AND name NOT GLOB 'sqlite_*'
		ORDER BY name <> 'memories', name = 'erased', name`)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := tx.copyTable(source, table); err != nil {
			return fmt.Errorf("table %s: %w", table, err)
		}
	}
	return tx.conn.exec(`SELECT setval(pg_get_serial_sequence('spaces', 'id'), MAX(id)) FROM spaces`)
}

func (tx Tx) copyTable(source Reader, table string) error {
	columns, err := all(source, value[string], `SELECT name FROM pragma_table_info(?)`, table)
	if err != nil {
		return err
	}
	c := tx.conn.(*postgresConn)
	var rows [][]any
	size := 0
	flush := func() error {
		err := c.send(c.ctx)
		if err == nil {
			_, err = c.conn.CopyFrom(c.ctx, pgx.Identifier{table}, columns, pgx.CopyFromRows(rows))
		}
		rows, size = nil, 0
		return c.classify(err)
	}
	err = source.conn.query(`SELECT `+strings.Join(columns, ", ")+` FROM `+table, nil, func(scan scanner) error {
		row, dest := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			dest[i] = &row[i]
		}
		if err := scan(dest...); err != nil {
			return err
		}
		for i, v := range row {
			if b, ok := v.([]byte); ok && b == nil {
				row[i] = []byte{} // empty, which is not NULL
			} else {
				size += len(b) + 32
			}
		}
		if rows = append(rows, row); size > pageBytes {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
