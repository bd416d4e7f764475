package console_test

import (
	"github.com/chromedp/cdproto/input"
)

// plan goes through a request as far as its plan.
func (b *tab) plan(who string) {
	b.Helper()
	b.click("Request")
	b.fill("Who", who)
	b.click("Find")
	b.click("Continue")
	b.click("See the plan")
}

// drop drags a file onto the page.
func (b *tab) drop(path string) {
	b.Helper()
	eval[bool](b, `() => !(document.querySelector("main").dataset.before = "")`)
	for _, step := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		call(b, input.DispatchDragEvent, input.DispatchDragEventParams{
			Type: step, X: 40, Y: 200, Data: &input.DragData{Items: []*input.DragDataItem{}, Files: []string{path}, DragOperationsMask: 1},
		})
	}
	b.until("the verdict", func() bool { return b.count("[data-before]") == 0 })
	b.settle()
}
