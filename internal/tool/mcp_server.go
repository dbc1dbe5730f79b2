package tool

import "strings"

// Server is an additional MCP server, to which a session's client connects directly.
type Server struct {
	Key string `json:"key"`
	URL string `json:"url"`
}

// IsReservedServerKey reports whether a server with key could replace a built-in server, or produce the name of one of
// its tools.
func IsReservedServerKey(key string) bool {
	key = strings.ToLower(strings.TrimLeft(key, "-_ "))
	return strings.HasPrefix(key, "gitlab") || strings.HasPrefix(key, "orbit")
}
