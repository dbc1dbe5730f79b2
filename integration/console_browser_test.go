//go:build browser

package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

// The sizes of the viewports, in CSS pixels.
const phoneWidth, desktopWidth, viewportHeight = 360, 1100, 700

// chromiumTab is a tab of a headless Chromium. Its methods fail t.
type chromiumTab struct {
	t      *testing.T
	tabCtx context.Context
}

// TestConsole_WorksInChromium runs each browser test in its own tab of one Chromium process.
func TestConsole_WorksInChromium(t *testing.T) {
	browserCtx := startChromium(t)
	for name, test := range map[string]func(*testing.T, chromiumTab){
		"LiveUpdates":           testLiveUpdates,
		"KeyboardNavigation":    testKeyboardNavigation,
		"UntrustedText":         testUntrustedText,
		"LongGoal":              testLongGoal,
		"BlankAnswer":           testBlankAnswer,
		"DoubleClickOnApprove":  testDoubleClickOnApprove,
		"DoubleClickOnResume":   testDoubleClickOnResume,
		"DoubleClickOnSend":     testDoubleClickOnSend,
		"GitLabWriteApprovals":  testGitLabWriteApprovals,
		"HaltConfirmation":      testHaltConfirmation,
		"MaintainerPowers":      testMaintainerPowers,
		"SignInWithGitLab":      testSignInWithGitLab,
		"DraftAfterSignInEnded": testDraftAfterSignInEnded,
		"ExpiredSignInLink":     testExpiredSignInLink,
		"SessionList":           testSessionList,
		"AuditFilters":          testAuditFilters,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, openChromiumTab(browserCtx, t))
		})
	}
}

// startChromium starts a headless Chromium, which exits when t and its subtests end. It resolves no host name, so it
// can reach only the test's servers.
func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.StartTimeout(brokertest.WaitTimeout))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocatorCtx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stopBrowser)
	browserCtx, closeFirstTab := chromedp.NewContext(allocatorCtx)
	t.Cleanup(closeFirstTab)
	require.NoError(t, chromedp.Do(browserCtx, chromedp.Navigate("about:blank")))
	return browserCtx
}

// openChromiumTab returns a tab that shares no cookies or storage with the other tabs of browserCtx.
func openChromiumTab(browserCtx context.Context, t *testing.T) chromiumTab {
	timeoutCtx, cancelTimeout := context.WithTimeout(browserCtx, 6*brokertest.WaitTimeout)
	t.Cleanup(cancelTimeout)
	tabCtx, closeTab := chromedp.NewContext(timeoutCtx, chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	tab := chromiumTab{t: t, tabCtx: tabCtx}
	tab.runActions(chromedp.EmulateViewport(desktopWidth, viewportHeight))
	return tab
}

func (c chromiumTab) runActions(actions ...chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	require.NoError(c.t, chromedp.Do(c.tabCtx, actions...))
}

// waitForExpression waits until the JavaScript expression is true. It retries after an error, which a page load can
// cause.
func (c chromiumTab) waitForExpression(expression string) {
	c.t.Helper()
	brokertest.WaitUntil(c.t, expression, func() bool {
		isTrue, err := chromedp.Run(c.tabCtx, chromedp.Evaluate[bool](expression))
		return err == nil && isTrue
	})
}

func (c chromiumTab) waitForText(text string) {
	c.t.Helper()
	c.waitForExpression(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// evaluateExpression returns the value of the JavaScript expression.
func (c chromiumTab) evaluateExpression[Value any](expression string) Value {
	c.t.Helper()
	value, err := chromedp.Run(c.tabCtx, chromedp.Evaluate[Value](expression))
	require.NoError(c.t, err, expression)
	return value
}

// getText returns the displayed text of the first element that matches selector.
func (c chromiumTab) getText(selector string) string {
	c.t.Helper()
	return c.evaluateExpression[string](fmt.Sprintf("document.querySelector(%q).innerText", selector))
}

// waitForElementCount waits until the loaded page has the expected number of elements that match selector.
func (c chromiumTab) waitForElementCount(selector string, expected int) {
	c.t.Helper()
	c.waitForExpression(fmt.Sprintf(
		`document.readyState === "complete" && document.querySelectorAll(%q).length === %d`, selector, expected))
}

// waitForAnimations waits until the page has loaded, and its buttons accept the pointer.
func (c chromiumTab) waitForAnimations() {
	c.t.Helper()
	c.waitForExpression(`document.readyState === "complete" && document.getAnimations().length === 0`)
}

// point is a position in the viewport.
type point struct{ X, Y float64 }

// locateControl scrolls the first visible link or button with the text label into view, and returns its center.
func (c chromiumTab) locateControl(label string) point {
	c.t.Helper()
	control := fmt.Sprintf(`[...document.querySelectorAll("a, button")]
		.find((control) => control.checkVisibility() && control.innerText.trim() === %q)`, label)
	c.waitForExpression(control + " !== undefined")
	return c.evaluateExpression[point](`((control) => {
		control.scrollIntoView({ block: "nearest" });
		const { x, y, width, height } = control.getClientRects()[0];
		return { X: x + width / 2, Y: y + height / 2 };
	})(` + control + ")")
}

// clickAt clicks the mouse at position, whatever is displayed there.
func (c chromiumTab) clickAt(position point) {
	c.t.Helper()
	c.runActions(chromedp.MouseClickXY(position.X, position.Y))
}

// clickControl clicks the link or button with the text label once it accepts the pointer, and waits for the page that
// the click loads.
func (c chromiumTab) clickControl(label string) {
	c.t.Helper()
	c.locateControl(label)
	c.waitForAnimations()
	c.evaluateExpression[bool]("window.isPreviousPage = true")
	c.clickAt(c.locateControl(label))
	c.waitForExpression(`!window.isPreviousPage && document.readyState === "complete"`)
}

// setFields sets the values of form controls. fields alternates names and values.
func (c chromiumTab) setFields(fields ...string) {
	c.t.Helper()
	for pair := range slices.Chunk(fields, 2) {
		actual := c.evaluateExpression[string](fmt.Sprintf(
			`Object.assign(document.getElementsByName(%q)[0], { value: %q }).value`, pair[0], pair[1]))
		require.Equal(c.t, pair[1], actual, "the control %s does not accept the value", pair[0])
	}
}

// signIn navigates to pageURL, which must lead to the sign-in form, and submits token.
func (c chromiumTab) signIn(pageURL, token string) {
	c.t.Helper()
	c.runActions(chromedp.Navigate(pageURL), chromedp.SendKeys(chromedp.CSS(`[name="token"]`), token+"\r"))
	c.waitForText("Sign out")
	c.waitForExpression(`document.readyState === "complete"`)
}

// activateControl presses Tab until the control with the text label has the focus, and then presses Enter. It asserts
// that each focused element has a visible outline.
func (c chromiumTab) activateControl(label string) {
	c.t.Helper()
	const maxTabPresses = 40
	for range maxTabPresses {
		c.runActions(chromedp.KeyEvent("\t"))
		c.waitForExpression(`document.activeElement === document.body ||
			getComputedStyle(document.activeElement).outlineStyle !== "none"`)
		// An error during a page load is equivalent to a mismatch.
		focusedText, _ := chromedp.Run(c.tabCtx, chromedp.Evaluate[string]("document.activeElement.textContent"))
		if focusedText == label {
			c.runActions(chromedp.KeyEvent("\r"))
			return
		}
	}
	c.t.Fatalf("the control %q did not receive the focus after %d Tab presses", label, maxTabPresses)
}

// checkLayout asserts that the page has no horizontal overflow in a mobile and in a desktop viewport. It saves a
// screenshot of each, named after pageName, which `go test -artifacts` keeps.
func (c chromiumTab) checkLayout(pageName string) {
	c.t.Helper()
	defer c.runActions(chromedp.EmulateViewport(desktopWidth, viewportHeight))
	c.waitForAnimations()
	for colorScheme, viewportWidth := range map[string]int64{"dark": phoneWidth, "light": desktopWidth} {
		c.runActions(chromedp.EmulateViewport(viewportWidth, viewportHeight))
		_, err := chromedp.Call(c.tabCtx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colorScheme}},
		})
		require.NoError(c.t, err)
		c.waitForExpression("document.documentElement.scrollWidth <= innerWidth")

		screenshot, err := chromedp.Run(c.tabCtx, chromedp.FullScreenshot(100))
		require.NoError(c.t, err)
		screenshotPath := filepath.Join(c.t.ArtifactDir(), pageName+"-"+colorScheme+".png")
		require.NoError(c.t, os.WriteFile(screenshotPath, screenshot, 0o600))
	}
}
