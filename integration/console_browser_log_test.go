//go:build browser

package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

func TestConsoleLog_WorksInChromium(t *testing.T) {
	browserCtx := startChromium(t)
	t.Run("LiveOutput", func(t *testing.T) { testLiveLog(t, openChromiumTab(browserCtx, t)) })
	t.Run("LongLog", func(t *testing.T) { testLongLog(t, openChromiumTab(browserCtx, t)) })
}

func testLiveLog(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	tab.signIn(broker.URL+brokertest.BuildSessionPath(run.SessionID), broker.GetToken("developer"))
	tab.waitForText("No output yet.")

	const first, second = "<img src=x> \x1b[1;31mFAIL", "ED\x1b[0m \x1b[38;5;46mok\x1b[39;44m blue\x1b[0m plain\n"
	require.NoError(t, broker.AppendLog(run.Token, &logAppend{Content: first}))
	tab.waitForText("FAIL")
	broker.Process.Kill()
	tab.waitForText("The log is not updating")
	broker.Process.WaitForExit()
	broker = broker.Restart()
	require.NoError(t, broker.AppendLog(run.Token, &logAppend{Offset: int64(len(first)), Content: second}))
	tab.waitForText("plain")

	assert.Equal(t, "<img src=x> FAILED ok blue plain\n", tab.getText("#log-output"))
	expectedStyles := []string{
		"FAIL 700 rgb(179, 48, 43)", "ED 700 rgb(179, 48, 43)", "ok 400 rgb(23, 108, 67)", " blue 400 rgb(29, 35, 48)",
	}
	assert.Equal(t, expectedStyles, tab.evaluateExpression[[]string](`[...document.querySelectorAll("#log-output *")]
		.map((node) => [node.textContent, getComputedStyle(node).fontWeight, getComputedStyle(node).color].join(" "))`))
	assert.NotContains(t, tab.getText("#log"), "not updating")
	tab.checkLayout("log")
}

// testLongLog checks that the page holds only the end of a full log, whether it was open during the output or not.
func testLongLog(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	tab.signIn(broker.URL+brokertest.BuildSessionPath(run.SessionID), broker.GetToken("developer"))
	tab.waitForText("No output yet.")
	line := "\x1b[32mok\x1b[0m " + strings.Repeat("x", 51) + "\n" // 64 bytes, so that no append splits a style
	appendLongLog(broker, run, strings.Repeat(line, 16<<20/len(line))+"the last line\n")

	for range 2 {
		tab.waitForText("the last line")
		assert.Contains(t, tab.getText("#log"), "Earlier output is not shown.")
		assert.Less(t, len(tab.getText("#log-output")), 1<<20)
		tab.waitForExpression(`(({ scrollTop, scrollHeight, clientHeight }) => scrollHeight - scrollTop - clientHeight < 8)(
			document.getElementById("log-output"))`)
		tab.evaluateExpression[bool]("window.isPreviousPage = true, location.reload(), true")
		tab.waitForExpression("!window.isPreviousPage")
	}
}
