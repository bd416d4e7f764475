package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lacuna/lacuna/api"
)

// pgvector is PostgreSQL with an HNSW index, on loopback, with durable commits.
type pgvector struct {
	*run
	conn *pgx.Conn
}

func (r *run) newPgvector() (*pgvector, error) {
	home := filepath.Join(r.cache, "pgvector")
	if _, err := os.Stat(home); errors.Is(err, os.ErrNotExist) {
		log.Print("installing PostgreSQL and pgvector from conda-forge")
		if err := r.exec("micromamba", "create", "-y", "-p", home, "-c", "conda-forge", "postgresql=18", "pgvector=0.8.1"); err != nil {
			return nil, err
		}
	}
	command := func(name string, args ...string) *exec.Cmd {
		path := filepath.Join(home, "bin", name)
		if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
			return exec.Command("unshare", append([]string{"--map-user=1000", "--map-group=1000", path}, args...)...)
		}
		return exec.Command(path, args...)
	}
	data := filepath.Join(r.scratch, "pgvector")
	if out, err := command("initdb", "-D", data, "-U", "bench", "-A", "trust").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	p := &pgvector{run: r}
	// With this much memory, the index is built and searched in RAM.
	_, err = r.serve(command("postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "",
		"-c", "shared_buffers=2GB", "-c", "maintenance_work_mem=1GB", "-c", "max_wal_size=4GB", "-c", "dynamic_shared_memory_type=mmap"),
		func() (err error) {
			p.conn, err = pgx.Connect(r.ctx, "postgres://bench@127.0.0.1:"+port+"/postgres?sslmode=disable")
			return err
		})
	if err != nil {
		return nil, err
	}
	if err := p.exec(`CREATE EXTENSION vector`); err != nil {
		return nil, err
	}
	// A vector travels in its binary form, which the codec of bytea passes on as it is.
	vector := &pgtype.Type{Name: "vector", Codec: pgtype.ByteaCodec{}}
	err = p.conn.QueryRow(r.ctx, `SELECT 'vector'::regtype::oid`).Scan(&vector.OID)
	p.conn.TypeMap().RegisterType(vector)
	return p, err
}

func (p *pgvector) exec(sql string, args ...any) error {
	_, err := p.conn.Exec(p.ctx, sql, args...)
	return err
}

func binaryVector(v []float32) []byte {
	data, _ := binary.Append(binary.BigEndian.AppendUint32(nil, uint32(len(v))<<16), binary.BigEndian, v) // numbers cannot fail
	return data
}

func row(place int, m api.Draft) []any {
	return []any{place, m.Text, m.Speaker, m.Thread, m.OccurredAt.Time, binaryVector(m.Vector)}
}

// load takes pgvector's fastest way: a binary COPY, and only then the index.
func (p *pgvector) load(c corpus, n int) (time.Duration, error) {
	err := p.exec(fmt.Sprintf(`DROP TABLE IF EXISTS memories; CREATE TABLE memories
		(place integer PRIMARY KEY, text text, speaker text, thread text, occurred_at timestamptz, vector vector(%d))`, len(c.messages[0].Vector)))
	if err != nil {
		return 0, err
	}
	rows := make([][]any, n)
	for i := range rows {
		rows[i] = row(i, c.message(i))
	}
	start := time.Now()
	_, err = p.conn.CopyFrom(p.ctx, pgx.Identifier{"memories"}, []string{"place", "text", "speaker", "thread", "occurred_at", "vector"}, pgx.CopyFromRows(rows))
	if err == nil {
		err = p.exec(`CREATE INDEX ON memories USING hnsw (vector vector_cosine_ops)`)
	}
	took := time.Since(start)
	return took, errors.Join(err, p.exec(`VACUUM ANALYZE memories`), p.exec(`CHECKPOINT`))
}

// setEffort sets how many candidates a search keeps. pgvector's default is 40.
func (p *pgvector) setEffort(candidates int) error {
	return p.exec(fmt.Sprint(`SET hnsw.ef_search = `, candidates))
}

func (p *pgvector) find(q api.Query) ([]int, error) {
	rows, _ := p.conn.Query(p.ctx, `SELECT place, text, speaker, thread, occurred_at, vector <=> $1 AS distance
		FROM memories ORDER BY distance LIMIT 10`, binaryVector(q.Vector))
	return pgx.CollectRows(rows, func(r pgx.CollectableRow) (place int, err error) {
		err = r.Scan(&place, new(string), new(string), new(string), new(time.Time), new(float64))
		return place, err
	})
}

func (p *pgvector) write(place int, m api.Draft) error {
	return p.exec(`INSERT INTO memories VALUES ($1, $2, $3, $4, $5, $6)`, row(place, m)...)
}
