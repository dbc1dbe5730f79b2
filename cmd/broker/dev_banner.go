package main

import (
	_ "embed"
	"text/template"

	"example.com/broker/internal/api/console"
	"example.com/broker/internal/runner/sandbox"
)

//go:embed dev_banner.tmpl
var startupBannerText string

var startupBannerTemplate = template.Must(template.New("banner").Parse(startupBannerText))

// startupBanner is the data of startupBannerTemplate, which `broker dev` prints when it is ready.
type startupBanner struct {
	URL string
	// Tokens maps the name of a user or service to its API token.
	Tokens    map[string]string
	Isolation sandbox.Isolation
	// IsSetupModified is set if the stored setup differs from the example.
	IsSetupModified bool
	serverSecret    string
}

// CreateSignInLink returns a URL that signs a browser in to the console with the token of ownerName.
func (b startupBanner) CreateSignInLink(ownerName string) (string, error) {
	return console.CreateSignInLink(b.URL, b.serverSecret, b.Tokens[ownerName])
}
