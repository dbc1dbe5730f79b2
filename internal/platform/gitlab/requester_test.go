package gitlab

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
)

func TestLookupLimit_CountsCacheMissesPerRequesterAndKind(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusNotFound, `{"message": "404 Not Found"}`))
	client := NewDirectoryClient(stub.client, DirectoryConfig{Token: testToken, MaxAge: MaxCacheAge, LookupsPerMinute: 1})
	first := WithRequester(t.Context(), Requester{LimitKey: "first"})
	findProject := func(ctx context.Context, reference string) error {
		_, _, err := client.FindProject(ctx, reference)
		return err
	}
	require.NoError(t, findProject(first, "1"))

	err := findProject(first, "2")

	assert.Positive(t, requireRefusal(t, brokerv1.Reason_RATE_LIMITED, err).RetryAfter)
	assert.False(t, brokererrors.IsDenial(err), "a denial would end a session")
	assert.Len(t, stub.listRequests(), 1)
	require.NoError(t, findProject(first, "1"), "a cache hit")
	require.NoError(t, findProject(WithRequester(t.Context(), Requester{LimitKey: "second"}), "2"))
	require.NoError(t, findProject(WithoutLookupLimit(first), "3"))
	_, _, err = client.FindGroupByID(first, 1)
	assert.NoError(t, err, "another kind of lookup")
}

func TestResponseCache_DoesNotShareLookupLimitRefusal(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		responses := newResponseCache[string, int](MaxCacheAge)
		release := make(chan struct{})
		go func() {
			_, err := responses.getOrLoad(t.Context(), "key", func(context.Context) (int, error) {
				<-release
				return 0, brokererrors.NewGitLabLookupsLimited(1, "project", 0)
			})
			assert.Error(t, err)
		}()
		synctest.Wait()
		go func() {
			actual, err := responses.getOrLoad(t.Context(), "key", func(context.Context) (int, error) { return 7, nil })
			assert.NoError(t, err)
			assert.Equal(t, 7, actual)
		}()
		synctest.Wait()
		close(release)
	})
}

func TestLookups_RejectResponseAboutAnotherResource(t *testing.T) {
	const body = `{"id": 2, "path_with_namespace": "acme/other", "full_path": "other", "username": "other",
		"state": "active", "access_level": 50}`
	client := newStubServer(t, respondWith(http.StatusOK, body)).newCachingClient()
	ctx := t.Context()

	errorsByLookup := map[string]error{}
	_, _, errorsByLookup["project by ID"] = client.FindProject(ctx, "1")
	_, _, errorsByLookup["project by path"] = client.FindProject(ctx, "acme/app")
	_, _, errorsByLookup["group"] = client.FindGroupByID(ctx, 1)
	_, _, errorsByLookup["user"] = client.FindUser(ctx, 1)
	_, errorsByLookup["member"] = client.GetAccessLevel(ctx, Namespace{ProjectID: 7}, 1)
	_, errorsByLookup["project access"] = client.CanReadProject(ctx, testToken, 1)

	for lookup, err := range errorsByLookup {
		require.ErrorIs(t, err, errWrongResource, lookup)
		requireReason(t, reasonUnavailable, err)
	}
	_, found, err := client.FindGroup(ctx, "02")
	require.NoError(t, err)
	assert.False(t, found, "GitLab reads the path 02 as the ID 2")
}

func TestListAncestors_ReportsOutageForCycle(t *testing.T) {
	client := newStubServer(t, respondWith(200, `{"id": 3, "full_path": "acme", "parent_id": 3}`)).newCachingClient()
	var project Project
	project.Namespace.ID = 3
	_, err := client.ListAncestors(t.Context(), project)
	assert.ErrorIs(t, err, errGroupCycle)
}
