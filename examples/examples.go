// Package examples embeds the setup file that `broker dev` applies. The subdirectory service contains an example
// client program.
package examples

import _ "embed"

// Setup is the content of setup.yaml.
//
//go:embed setup.yaml
var Setup []byte
