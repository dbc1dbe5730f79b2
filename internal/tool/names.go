package tool

// A tool has several names, and each kind of name has its own type.
type (
	// ServedName is the name or an alias of a tool at the broker's MCP endpoint, such as "search".
	ServedName string
	// NativeName is the name of a tool that is built into the agent, such as "run_command".
	NativeName string
	// ClaimName is the Duo Workflow Service's name for a served or native tool, such as "gitlab_search".
	ClaimName string
	// ConfiguredName is a name of any of these kinds, as it appears in a setup file.
	ConfiguredName string
)

// servedPrefix is the prefix that Workhorse adds to each tool of the MCP server whose key is "gitlab".
const servedPrefix = "gitlab_"

// ToClaimName returns the name under which the claim lists the served tool n.
func (n ServedName) ToClaimName() ClaimName { return ClaimName(servedPrefix + n) }

// ToClaimName returns the name under which the claim lists the native tool n.
func (n NativeName) ToClaimName() ClaimName { return ClaimName(n) }
