package brokertest

import (
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
)

const (
	// InjectionMarkup sets window.injected if a page includes it without escaping it.
	InjectionMarkup = `<img src=x onerror="window.injected=1"><script>window.injected=1</script>`
	// AskBeforeListRule is a setup key that makes list_duo_sessions require approval.
	AskBeforeListRule = "tool_rules: { list_duo_sessions: ask }"

	formContentType   = "application/x-www-form-urlencoded"
	sessionCookieName = "broker_console"
)

// BrowserClient is a client of the console that stores cookies and follows redirects. It does not run scripts.
type BrowserClient struct {
	Client *http.Client
	broker *Broker
}

// Page is the final response of a [BrowserClient] request.
type Page struct {
	Response
	// Path is the URL path after all redirects.
	Path string
}

// GetText returns the body with its HTML entities unescaped.
func (p Page) GetText() string { return html.UnescapeString(p.Body) }

// NewBrowserClient returns a client that is not signed in.
func (b *Broker) NewBrowserClient() BrowserClient {
	b.T.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(b.T, err)
	return BrowserClient{Client: &http.Client{Jar: jar, Timeout: WaitTimeout}, broker: b}
}

// SignIn returns a client that has signed in to the console with token.
func (b *Broker) SignIn(token string) BrowserClient {
	b.T.Helper()
	browser := b.NewBrowserClient()
	require.Contains(b.T, browser.PostForm("/sign-in", "token", token).Body, "Sign out")
	return browser
}

// Get requests the page at path.
func (c BrowserClient) Get(path string) Page {
	c.broker.T.Helper()
	return c.Send(http.MethodGet, path, "")
}

// PostForm posts a form to path. fields alternates names and values.
func (c BrowserClient) PostForm(path string, fields ...string) Page {
	c.broker.T.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	return c.Send(http.MethodPost, path, form.Encode())
}

// Send sends a request with the body encodedForm to path. headers alternates names and values.
func (c BrowserClient) Send(method, path, encodedForm string, headers ...string) Page {
	t := c.broker.T
	t.Helper()
	request := c.broker.newRequest(method, path, encodedForm, append(headers, "Content-Type", formContentType))
	response, err := c.Client.Do(request)
	require.NoError(t, err)
	return Page{Response: ReadResponse(t, response), Path: response.Request.URL.Path}
}

// GetSessionCookie returns the console's session cookie as the value of a Cookie header.
func (c BrowserClient) GetSessionCookie() string {
	t := c.broker.T
	t.Helper()
	brokerURL, err := url.Parse(c.broker.URL)
	require.NoError(t, err)
	cookies := c.Client.Jar.Cookies(brokerURL)
	index := slices.IndexFunc(cookies, func(cookie *http.Cookie) bool { return cookie.Name == sessionCookieName })
	require.NotEqual(t, -1, index, "the client has no cookie named %s", sessionCookieName)
	return cookies[index].String()
}

// BuildSessionPath returns the path of the console page of the session sessionID.
func BuildSessionPath(sessionID int64) string { return "/sessions/" + strconv.FormatInt(sessionID, 10) }

// RequestListApproval calls list_duo_sessions for project with the token of run. The setup must include
// [AskBeforeListRule], so that the call requires approval. It returns the ID of the pending request.
func (b *Broker) RequestListApproval(run Run, project string) string {
	b.T.Helper()
	response := b.PostMCP(run.Token, BuildToolCall("list_duo_sessions", `{"project_id": "`+project+`"}`))
	require.Contains(b.T, response.Body, "TOOL_APPROVAL_REQUIRED")
	return strconv.FormatInt(b.GetSession(run.SessionID).Pending.Id, 10)
}

// FinishWithMarkup finishes run with a message and an artifact that contain [InjectionMarkup].
func (b *Broker) FinishWithMarkup(run Run) {
	b.T.Helper()
	artifact := &brokerv1.Artifact{
		Kind:  "note",
		Title: InjectionMarkup,
		Url:   `https://example.com/"><script>window.injected=1</script>`,
	}
	_, err := b.NewClient(run.Token).Runs.ReportSession(b.Context(), &brokerv1.ReportSessionRequest{
		Status: StatusFinished, Message: InjectionMarkup, Artifacts: []*brokerv1.Artifact{artifact},
	})
	require.NoError(b.T, err)
}
