package brokertest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/gateway/orbit/orbittest"
)

// OrbitSecret is the secret that the broker shares with the fake Orbit.
const OrbitSecret = "b3JiaXQtc2VjcmV0LWZvci10aGUtdGVzdHMtMDEyMzQ1Njc4OQ=="

// StartOrbit starts a fake Orbit with one row for each of four projects. It also returns the environment variables that
// connect a broker to it.
func StartOrbit(t *testing.T) (*orbittest.Orbit, []string) {
	t.Helper()
	orbit, err := orbittest.New(OrbitSecret)
	require.NoError(t, err)
	t.Cleanup(orbit.Close)
	newRow := func(text, traversalPath string, projectID int64) orbittest.Row {
		resource := orbittest.Resource{Type: "project", Ability: "read_code", ID: projectID}
		return orbittest.Row{Text: text, Path: traversalPath, Resources: []orbittest.Resource{resource}}
	}
	orbit.SetRows(
		newRow("in the shop", "1/10/11/", ShopID),
		newRow("in the docs", "1/10/", DocsID),
		// Orbit's index is stale: project 9 has moved to a group that the users cannot read.
		newRow("in the secret", "1/10/11/", 9),
		newRow("in the blog", "1/10/11/", 12),
	)
	return orbit, []string{
		"BROKER_ORBIT_ADDRESS=" + orbit.URL.String(),
		"BROKER_ORBIT_SECRET=" + OrbitSecret,
		"BROKER_ORBIT_REFRESH=100ms",
	}
}
