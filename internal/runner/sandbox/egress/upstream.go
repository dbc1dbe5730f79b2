package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// dialThroughProxy opens a tunnel to address with a CONNECT request to the HTTP or HTTPS proxy at proxyURL.
func dialThroughProxy(ctx context.Context, proxyURL *url.URL, address string) (net.Conn, error) {
	proxy, err := parseDestination(proxyURL)
	if err != nil || (proxyURL.Scheme != "http" && proxyURL.Scheme != "https") {
		return nil, errors.New("the outbound proxy of the worker must be an http or https URL")
	}
	dial := new(net.Dialer).DialContext
	if proxyURL.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	connection, err := dial(ctx, "tcp", proxy.String())
	if err != nil {
		return nil, fmt.Errorf("connect to the outbound proxy of the worker: %w", err)
	}
	unregister := context.AfterFunc(ctx, func() { _ = connection.Close() })
	defer unregister()
	if err := requestTunnel(connection, proxyURL.User, address); err != nil {
		_ = connection.Close()
		return nil, fmt.Errorf("open a tunnel to %s through the outbound proxy of the worker: %w", address, err)
	}
	return connection, nil
}

// requestTunnel sends a CONNECT request for address on connection, and reads the response. user may be nil.
func requestTunnel(connection net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{},
	}
	if user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(connection); err != nil {
		return err
	}
	// Reading one byte at a time leaves in connection the greeting of a server that speaks first, such as SSH.
	//nolint:bodyclose // The body is the tunnel.
	response, err := http.ReadResponse(bufio.NewReader(singleByteReader{connection}), request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy responded with status %d", response.StatusCode)
	}
	return nil
}

// singleByteReader returns at most one byte from each call to Read.
type singleByteReader struct{ connection net.Conn }

func (r singleByteReader) Read(buffer []byte) (int, error) {
	return r.connection.Read(buffer[:min(len(buffer), 1)])
}
