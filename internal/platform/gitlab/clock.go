package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// MaxClockSkew is the largest supported difference between GitLab's clock and that of the broker or its database.
const MaxClockSkew = 5 * time.Minute

// MeasureClockOffset returns how far GitLab's clock is ahead of the local one, to about a second. It reads the header
// Date of a response.
func (c *Client) MeasureClockOffset(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	response, err := c.Send(ctx, newDiscoveryRequest())
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	respondedAt, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return 0, fmt.Errorf("parse the header Date of GitLab's response: %w", err)
	}
	return time.Until(respondedAt).Round(time.Second), nil
}
