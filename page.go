package lacuna

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/lacuna/lacuna/api"
)

// pager fills one page of a list. A cursor is the name of its list and the
// place of the last item given, which is ids and numbers and never content.
type pager[T any] struct {
	api.Page[T]
	list  string
	limit int
	after string // the place in the cursor that was sent
	last  string
}

var (
	placeForm = regexp.MustCompile(`^[A-Za-z0-9._: -]{1,128}$`)
	errCursor = api.Invalid.Errorf("cursor is not one that this list gave; send next_cursor as it came")
)

func newPager[T any](list string, p api.Paging) (*pager[T], error) {
	page := &pager[T]{Page: api.Page[T]{Items: []T{}}, list: list, limit: valueOr(p.Limit, 100)}
	if err := checkRange("limit", page.limit, 1, api.MaxPage); err != nil || p.Cursor == "" {
		return page, err
	}
	cursor, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	after, ok := strings.CutPrefix(string(cursor), list+" ")
	if err != nil || !ok || !placeForm.MatchString(after) {
		return page, errCursor
	}
	page.after = after
	return page, nil
}

// numbers reads the cursor's place as integers, and leaves them alone if there is no cursor.
func (p *pager[T]) numbers(into ...any) error {
	if p.after == "" {
		return nil
	}
	if _, err := fmt.Sscan(p.after, into...); err != nil {
		return errCursor
	}
	return nil
}

// add appends an item. If the page is full it sets the next cursor and returns false.
func (p *pager[T]) add(item T, place string) bool {
	if len(p.Items) >= p.limit {
		p.NextCursor = new(base64.RawURLEncoding.EncodeToString([]byte(p.list + " " + p.last)))
		return false
	}
	p.Items, p.last = append(p.Items, item), place
	return true
}

// reset empties the page for another try.
func (p *pager[T]) reset() { p.Items, p.NextCursor = p.Items[:0], nil }
