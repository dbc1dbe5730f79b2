package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

// postModernMCP posts a request in the protocol revision 2026-07-28. paramsFields is empty or ends with a comma.
func postModernMCP(broker *brokertest.Broker, method, paramsFields string, headers ...string) brokertest.Response {
	const meta = `"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28",
		"io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
		"io.modelcontextprotocol/clientCapabilities": {}}`
	headers = append(headers, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method)
	return broker.PostMCP(broker.GetToken("developer"), buildJSONRPCRequest(method, paramsFields+meta), headers...)
}

func TestMCPTransport_FollowsSpecification(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)

	t.Run("a subscription is acknowledged with an empty filter, and ends", func(t *testing.T) {
		const filter = `"notifications": {"toolsListChanged": true, "resourceSubscriptions": ["file:///a"]},`
		response := postModernMCP(broker.ForTest(t), "subscriptions/listen", filter)
		require.Equal(t, http.StatusOK, response.StatusCode, response.Body)
		assert.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
		events := strings.Split(strings.TrimSpace(response.Body), "\n\n")
		require.Len(t, events, 2)
		assert.Contains(t, events[0], `"method":"notifications/subscriptions/acknowledged"`)
		assert.Contains(t, events[0], `"notifications":{}`)
		assert.Contains(t, events[1], `"id":"a","result":`)
	})

	t.Run("Last-Event-ID is ignored", func(t *testing.T) {
		response := postModernMCP(broker.ForTest(t), "tools/list", "", "Last-Event-ID", "1")
		assert.Equal(t, "application/json", response.Header.Get("Content-Type"))
		assert.Contains(t, response.Body, "start_duo_session")
	})

	t.Run("an error without a request's id has none", func(t *testing.T) {
		broker := broker.ForTest(t)
		token := broker.GetToken("developer")
		for _, response := range []brokertest.Response{
			broker.SendRequest(http.MethodGet, "/mcp", ""),
			broker.PostMCP(token, "{}", "Content-Encoding", "gzip"),
			broker.PostMCP(token, "{"),
			broker.PostMCP(token, "[]"),
			broker.PostMCP(token, `{"jsonrpc": "2.0", "id": null, "method": "ping"}`),
		} {
			assert.NotZero(t, brokertest.DecodeJSON[struct{ Error struct{ Code int } }](t, response.Body).Error.Code)
			assert.NotContains(t, response.Body, `"id":`)
		}
	})
}
