package console

import (
	"embed"
	"fmt"
	"html/template"
	"strings"

	"example.com/broker/internal/platform/text"
)

//go:embed templates
var templateFiles embed.FS

// pageName is the base name of a file in templates/ that defines the templates "title" and "main".
type pageName string

const (
	pageSignIn      pageName = "sign_in"
	pageRefusal     pageName = "refusal"
	pageSessionList pageName = "session_list"
	pageSession     pageName = "session"
	pageExplain     pageName = "explain"
	pageActivity    pageName = "activity"
	pageHalt        pageName = "halt"
	pageHaltStatus  pageName = "halt_status"
	pageAudit       pageName = "audit"
	pageUsage       pageName = "usage"

	pageSettings        pageName = "settings"
	pageSettingsChooser pageName = "settings_chooser"
)

var pageNames = []pageName{
	pageSignIn, pageRefusal, pageSessionList, pageSession, pageExplain, pageActivity, pageHalt, pageAudit,
	pageHaltStatus, pageUsage,
	pageSettings, pageSettingsChooser,
}

// parsePageTemplates returns the template of each page, combined with the layout and the shared fragments.
func parsePageTemplates() map[pageName]*template.Template {
	staticURLs := buildStaticURLs()
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"getStaticURL":          func(fileName string) string { return staticURLs[fileName] },
		"getStatusBadge":        getStatusBadge,
		"describeEndReason":     describeEndReason,
		"hasEndedAbnormally":    hasEndedAbnormally,
		"truncateText":          text.Truncate,
		"indentJSON":            text.IndentJSON,
		"splitAtInvisibleRunes": text.SplitAtInvisibleRunes,
		"splitProse":            text.SplitProseAtInvisibleRunes,
		"listJSONFields":        text.ListJSONFields,
		"formatCount":           formatCount,
		"replaceUnderscores":    func(value any) string { return strings.ReplaceAll(fmt.Sprint(value), "_", " ") },
	}).ParseFS(templateFiles, "templates/layout.html", "templates/fragments.html"))

	templates := make(map[pageName]*template.Template, len(pageNames))
	for _, name := range pageNames {
		page := template.Must(layout.Clone())
		templates[name] = template.Must(page.ParseFS(templateFiles, "templates/"+string(name)+".html"))
	}
	return templates
}
