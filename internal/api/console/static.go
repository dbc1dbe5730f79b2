package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"net/url"
)

//go:embed static
var staticFiles embed.FS

// buildStaticURLs returns the URL of each static file by its name. A URL contains a digest of the file's content.
func buildStaticURLs() map[string]string {
	urls := map[string]string{}
	entries, _ := staticFiles.ReadDir("static") // reading an embedded file cannot fail
	for _, entry := range entries {
		content, _ := staticFiles.ReadFile("static/" + entry.Name())
		urls[entry.Name()] = fmt.Sprintf("/static/%s?v=%.6x", entry.Name(), sha256.Sum256(content))
	}
	return urls
}

// serveStaticFile sends the file that the path names. It may be cached indefinitely, because its URL changes with its
// content.
func serveStaticFile(r *pageRequest) error {
	r.response.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeFileFS(r.response, r.request, staticFiles, "static/"+url.PathEscape(r.request.PathValue("file")))
	return nil
}
