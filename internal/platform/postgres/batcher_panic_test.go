package postgres

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBatcher_ReturnsPanicAsError(t *testing.T) {
	t.Parallel()
	batcher := NewBatcher(t.Context(), func(context.Context, []int, []BatchResult[int]) { panic("test panic") })
	for range 2 {
		_, err := batcher.Submit(t.Context(), 1)
		require.ErrorContains(t, err, "test panic")
	}
}
