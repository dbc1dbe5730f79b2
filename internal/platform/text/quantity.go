package text

import (
	"fmt"
	"strconv"
)

// FormatHours returns seconds, which must not be negative, as hours, minutes and seconds, such as "125:03:09".
func FormatHours(seconds int64) string {
	const secondsPerMinute, secondsPerHour = 60, 3600
	return fmt.Sprintf("%d:%02d:%02d",
		seconds/secondsPerHour, seconds%secondsPerHour/secondsPerMinute, seconds%secondsPerMinute)
}

// FormatThousands returns count, which must not be negative, with a comma between each group of three digits.
func FormatThousands(count int64) string {
	const groupLength = 3
	digits := strconv.FormatInt(count, 10)
	for index := len(digits) - groupLength; index > 0; index -= groupLength {
		digits = digits[:index] + "," + digits[index:]
	}
	return digits
}
