// Package client is the Go client of the broker API.
//
// [New] returns the generated clients of all services. [RefusalOf] extracts the reason from the error of a call,
// [Retry] repeats a call after transient errors, and [Client.Watch] streams a session until it ends.
package client

import (
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/broker/gen/broker/v1/brokerv1connect"
)

// Client contains the generated clients of the broker's services. All of them authenticate with the same token.
type Client struct {
	Sessions brokerv1connect.SessionServiceClient
	Runs     brokerv1connect.RunServiceClient
	Identity brokerv1connect.IdentityServiceClient
	Admin    brokerv1connect.AdminServiceClient
	Settings brokerv1connect.SettingsServiceClient
}

// New returns a client for the broker at url, which sends token as a bearer token. If httpClient is nil, it uses
// one with [NewTransport]. options, such as [connecthttp.WithGRPC], are passed to the Connect transport.
func New(httpClient *http.Client, url, token string, options ...connecthttp.Option) *Client {
	if httpClient == nil {
		httpClient = defaultHTTPClient
	}
	// A page of sessions or the result of a large apply can exceed Connect's default limit of 4 MiB per response.
	options = append([]connecthttp.Option{connecthttp.WithReadMaxBytes(0)}, options...)
	authenticatingClient := bearerTokenClient{httpClient: httpClient, token: token}
	rpcClient := connect.NewClient(
		connecthttp.NewTransport(authenticatingClient, strings.TrimRight(url, "/"), options...),
	)
	return &Client{
		Sessions: brokerv1connect.NewSessionServiceClient(rpcClient),
		Runs:     brokerv1connect.NewRunServiceClient(rpcClient),
		Identity: brokerv1connect.NewIdentityServiceClient(rpcClient),
		Admin:    brokerv1connect.NewAdminServiceClient(rpcClient),
		Settings: brokerv1connect.NewSettingsServiceClient(rpcClient),
	}
}

// bearerTokenClient is a connecthttp.HTTPClient that sets the Authorization header of each request.
type bearerTokenClient struct {
	httpClient *http.Client
	token      string
}

func (c bearerTokenClient) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+c.token)
	return c.httpClient.Do(request)
}

// Word returns the name of an API enum value in lowercase and without its prefix, as the command line and MCP show it:
// SESSION_STATUS_IDLE becomes "idle". For an unknown value, it returns the number.
func Word(value protoreflect.Enum) string {
	zeroValueName := string(value.Descriptor().Values().ByNumber(0).Name())
	prefix := strings.TrimSuffix(zeroValueName, "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(fmt.Sprint(value), prefix))
}
