// Command reasonsdoc prints docs/reference/reasons.md.
package main

import (
	"fmt"
	"strings"

	brokererrors "example.com/broker/internal/errors"
)

// introduction uses ' in place of the backquote, which a raw string literal cannot contain.
const introduction = `<!-- Generated from internal/errors by "make generate". -->
# Refusal reasons

Every refusal has a reason, which is never renamed or reused. In a program, match on the reason and display the
guidance. The wording of the guidance may change between releases.

An RPC error has one 'google.rpc.ErrorInfo' detail with the domain 'duo-session-broker'. Its metadata contains
'fixed_by', 'retryable', 'also' (additional reasons, separated by commas), and each value that the table shows in code
type. An 'INVALID_ARGUMENT' error also has a 'BadRequest' detail, and an error with a known retry delay has a
'RetryInfo' detail. Over MCP, the same fields are in 'structuredContent.error'.
[Authorization](../concepts/authorization.md) gives the order of the checks.

In the table, *who* and *where* depend on the deployment, and so does 'fixed_by' for those rows. Such a refusal can
also have 'fix_command', 'fix_url' and 'operator_contact'. See [Remedies](../concepts/remedies.md).

A refused start can also list what the caller may choose from, in its guidance and in this metadata:

| Metadata | Lists | When |
|---|---|---|
| 'startable_flows' | The flows that can start, or 'none' | The flow is missing, off, or cannot start over MCP |
| 'released_versions' | The released versions of the flow, or 'none' | 'FLOW_VERSION_UNAVAILABLE' |
| 'active_sessions' | The IDs of open sessions that the caller may read | 'SESSION_LIMIT_REACHED' |

`

func main() {
	fmt.Print(strings.ReplaceAll(introduction, "'", "`"), brokererrors.FormatMarkdownTable())
}
