package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"latentd/internal/testbed"
)

// browserTab is a Chromium tab on a service's pages. A script error or a Content-Security-Policy violation fails the
// test.
type browserTab struct {
	*service
	ctx               context.Context
	downloadDirectory string
}

// browserTimeout is long enough for a machine under load. A passing test never reaches it.
const browserTimeout = 90 * time.Second

// stopSharedBrowser does nothing unless a test has started the browser.
var stopSharedBrowser = func() {}

var sharedBrowser struct {
	once sync.Once
	ctx  context.Context
	err  error
}

// getSharedBrowser returns the context of the one browser that all tests use, and starts it on the first call.
func getSharedBrowser(program string) (context.Context, error) {
	sharedBrowser.once.Do(func() {
		// chromedp turns the sandbox off only for root, who cannot have one.
		allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(program), chromedp.StartTimeout(browserTimeout), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
			chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
		ctx, closeFirstTab := chromedp.NewContext(allocator)
		stopSharedBrowser = func() {
			closeFirstTab()
			stopAllocator()
		}
		sharedBrowser.ctx, sharedBrowser.err = ctx, chromedp.Do(ctx)
	})
	return sharedBrowser.ctx, sharedBrowser.err
}

// openTab opens a tab with its own credentials, cache and downloads.
func openTab(s *service, program string) *browserTab {
	browserCtx, err := getSharedBrowser(program)
	s.requireNoError(err)
	ctx, closeTab := chromedp.NewContext(browserCtx, chromedp.WithNewBrowserContext())
	b, messages, done := &browserTab{s, ctx, s.t.TempDir()}, chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			isClientError := message.Source == "network" && strings.Contains(message.Text, "status of 4")
			if err != nil {
				return
			} else if !isClientError && (message.IsException() || message.Type == chromedp.ConsoleError) {
				s.t.Errorf("the browser reports: %s (%s)", message.Text, message.URL)
			}
		}
	}()
	s.t.Cleanup(func() {
		closeTab()
		<-done
	})
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	s.requireNoError(err)
	_, err = chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloadDirectory, BrowserContextID: chromedp.FromContext(ctx).BrowserContextID,
	})
	s.requireNoError(err)
	b.resizeViewport(1200)
	return b
}

func startBrowser(t *testing.T, settings ...string) *browserTab {
	program := testbed.FindProgram(t, "chromium", "chromium-browser", "google-chrome")
	return openTab(startParallelServer(t, settings...), program)
}

func (b *browserTab) runActions(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserTimeout)
	defer cancel()
	b.requireNoError(chromedp.Do(ctx, steps...))
}

func (b *browserTab) resizeViewport(width int64) { b.runActions(chromedp.EmulateViewport(width, 800)) }
func (b *browserTab) navigate(path string)       { b.runActions(chromedp.Navigate(b.url + path)) }

// evaluate returns the value of expression as a string, or the error message if evaluation fails, as it does during
// navigation.
func (b *browserTab) evaluate(expression string) string {
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error()
	}
	return value
}

func (b *browserTab) waitUntil(description string, condition func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(browserTimeout); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("timed out waiting for: %s\n%.3000s", description, b.evaluate("location.href + '\\n' + document.body.innerText"))
		}
	}
}

func (b *browserTab) waitForExpression(condition string) {
	b.t.Helper()
	b.waitUntil(condition, func() bool {
		return b.evaluate("document.readyState === 'complete' && Boolean("+condition+")") == "true"
	})
}

func buildQuerySelector(selector string) string {
	return "document.querySelector(" + strconv.Quote(selector) + ")"
}

func (b *browserTab) getText(selector string) string {
	b.t.Helper()
	b.waitForExpression(buildQuerySelector(selector))
	return b.evaluate(buildQuerySelector(selector) + ".innerText")
}

// waitForText waits until the element at selector contains each of texts.
func (b *browserTab) waitForText(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.waitForExpression(fmt.Sprintf("%s.innerText.includes(%q)", buildQuerySelector(selector), text))
	}
}

// waitForLayout waits for images to load, since they shift the layout, and checks that the page has no horizontal
// overflow.
func (b *browserTab) waitForLayout() {
	b.t.Helper()
	b.waitForExpression("[...document.images].every((image) => image.naturalWidth > 0 && image.complete || image.closest('[hidden]'))")
	if overflow := b.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth"); overflow != "0" {
		b.t.Errorf("%s is wider than its window by %s", b.evaluate("location.href"), overflow)
	}
}

func (b *browserTab) click(selector string) {
	b.t.Helper()
	b.waitForExpression(buildQuerySelector(selector))
	b.waitForLayout()
	b.runActions(chromedp.Click(chromedp.CSS(selector)))
}

// focusAndType focuses the element at selector using only the Tab key, and then types keys.
func (b *browserTab) focusAndType(selector, keys string) {
	b.t.Helper()
	b.waitForExpression(buildQuerySelector(selector))
	b.waitForLayout()
	b.waitUntil("Tab reaches "+selector, func() bool {
		if b.evaluate("document.activeElement === "+buildQuerySelector(selector)) == "true" {
			return true
		}
		b.runActions(chromedp.KeyEvent(kb.Tab))
		return false
	})
	b.runActions(chromedp.KeyEvent(keys))
}

// typeText replaces the text of the input at selector, and leaves the focus in it.
func (b *browserTab) typeText(selector, text string) {
	b.t.Helper()
	b.waitForExpression(buildQuerySelector(selector))
	b.evaluate(buildQuerySelector(selector) + ".select()")
	b.runActions(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// selectOption chooses value in the drop-down list at selector.
func (b *browserTab) selectOption(selector, value string) {
	b.t.Helper()
	b.waitForExpression(fmt.Sprintf("%s.querySelector('[value=%q]')", buildQuerySelector(selector), value))
	b.evaluate(fmt.Sprintf("Object.assign(%s, {value: %q}).dispatchEvent(new Event('input', {bubbles: true}))", buildQuerySelector(selector), value))
}

// answerConfirmations makes the page's confirm dialogs return answer, and record their text in window.question.
func (b *browserTab) answerConfirmations(answer bool) {
	b.t.Helper()
	b.waitForExpression("true")
	b.evaluate(fmt.Sprintf("window.confirm = (text) => { window.question = text; return %t; }", answer))
}

func (b *browserTab) assertExpression(expression, expected string) {
	b.t.Helper()
	if actual := b.evaluate(expression); actual != expected {
		b.t.Errorf("%s is %q, expected %q", expression, actual, expected)
	}
}

func (b *browserTab) writeTempFile(name, content string) (path string) {
	path = filepath.Join(b.t.TempDir(), name)
	b.requireNoError(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (b *browserTab) uploadFile(name, content string) {
	b.t.Helper()
	b.waitForExpression(buildQuerySelector("#file"))
	b.runActions(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{b.writeTempFile(name, content)}))
}

func (b *browserTab) dropFile(name, content string) {
	b.t.Helper()
	b.waitForExpression(buildQuerySelector(".upload"))
	dragData := &input.DragData{Items: []*input.DragDataItem{}, Files: []string{b.writeTempFile(name, content)}, DragOperationsMask: 1}
	for _, step := range []input.DispatchDragEventType{input.DispatchDragEventTypeDragEnter, input.DispatchDragEventTypeDragOver, input.DispatchDragEventTypeDrop} {
		_, err := chromedp.Call(b.ctx, input.DispatchDragEvent, input.DispatchDragEventParams{Type: step, X: 200, Y: 250, Data: dragData})
		b.requireNoError(err)
	}
}

func (b *browserTab) waitForDownload(name string) string {
	b.t.Helper()
	var content []byte
	b.waitUntil(name+" is downloaded", func() bool {
		content, _ = os.ReadFile(filepath.Join(b.downloadDirectory, name))
		return len(content) > 0
	})
	return string(content)
}
