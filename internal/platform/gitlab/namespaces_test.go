package gitlab

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const projectBody = `{"id": 7, "path_with_namespace": "acme/app"}`

func TestFindProject_SendsNoRequestForInvalidReference(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusOK, `{"id": 7, "path_with_namespace": "acme/k"}`))
	client := stub.newCachingClient()
	_, found, err := client.FindProject(t.Context(), "acme/k")
	require.NoError(t, err)
	require.True(t, found)

	// The lower case of U+212A KELVIN SIGN is "k", so that reference must not match the cached entry.
	for _, reference := range []string{"", "0", "07", "acme", "acme/../app", "acme/app?a=b", "acme/\u212a"} {
		_, found, err := client.FindProject(t.Context(), reference)
		require.NoError(t, err, reference)
		assert.False(t, found, reference)
	}
	assert.Len(t, stub.listRequests(), 1)
}

func TestFindProject_TakesOnlyIDFromRedirect(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/", respondWith(301, "", "Location", "http://other.example.com/api/v4/projects/7"))
	mux.Handle("/api/v4/projects/7", respondWith(http.StatusOK, projectBody))
	stub := newStubServer(t, mux)

	project, found, err := stub.newCachingClient().FindProject(t.Context(), "acme/former")
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, "acme/app", project.Path)
	requests := stub.listRequests()
	require.Len(t, requests, 2)
	assert.Equal(t, "gitlab.example.com", requests[1].Host)
}

func TestFindProject_ReportsOutageForOtherRedirects(t *testing.T) {
	for _, testCase := range []struct {
		name                 string
		status               int
		location             string
		expectedRequestCount int
	}{
		{"no ID", 301, "/users/sign_in", 1},
		{"temporary", 302, "/api/v4/projects/7", 1},
		{"loop", 301, "/api/v4/projects/7", 2},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			stub := newStubServer(t, respondWith(testCase.status, "", "Location", testCase.location))
			_, _, err := stub.newCachingClient().FindProject(t.Context(), "acme/former")
			requireReason(t, reasonUnavailable, err)
			assert.Len(t, stub.listRequests(), testCase.expectedRequestCount)
		})
	}
}

func TestFindGroup_OmitsProjects(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusOK, `{"id": 3, "full_path": "acme/team"}`))
	group, found, err := stub.newCachingClient().FindGroup(t.Context(), "acme/team")
	require.NoError(t, err)
	assert.True(t, found)
	assert.EqualValues(t, 3, group.ID)
	assert.Equal(t, "/api/v4/groups/acme%2Fteam?with_projects=false", stub.listRequests()[0].RequestURI)
}
