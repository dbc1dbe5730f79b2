package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFormatHours_DoesNotWrapAtOneDay(t *testing.T) {
	t.Parallel()
	for seconds, expected := range map[int64]string{0: "0:00:00", 3599: "0:59:59", 450_189: "125:03:09"} {
		assert.Equal(t, expected, FormatHours(seconds))
	}
}

func TestFormatThousands_SeparatesGroups(t *testing.T) {
	t.Parallel()
	for count, expected := range map[int64]string{0: "0", 999: "999", 1000: "1,000", 123_456_789: "123,456,789"} {
		assert.Equal(t, expected, FormatThousands(count))
	}
}
