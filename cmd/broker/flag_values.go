package main

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

// timeFlag is a flag for a point in time: a duration before the current time, an RFC 3339 timestamp, or a date with
// an optional time in the local time zone.
type timeFlag struct {
	// timestamp is nil if the flag is not set.
	timestamp *timestamppb.Timestamp
}

func (f *timeFlag) UnmarshalText(text []byte) error {
	if age, err := time.ParseDuration(string(text)); err == nil {
		f.timestamp = timestamppb.New(time.Now().Add(-age.Abs()))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, string(text), time.Local); err == nil {
			f.timestamp = timestamppb.New(parsed)
			return nil
		}
	}
	return fmt.Errorf("%q is not a time: expected a duration (2h is two hours ago), 2027-01-31 or 2027-01-31T09:00:00Z",
		text)
}

// formatArgument returns the argument that sets flagName to the same absolute time, or "" if the flag is not set. A
// page token is valid only with identical filters, and a duration would resolve to a later time in the next command.
func (f timeFlag) formatArgument(flagName string) string {
	if f.timestamp == nil {
		return ""
	}
	return flagName + "=" + f.timestamp.AsTime().Format(time.RFC3339Nano)
}

// statusFlag is a flag for a session status. It accepts the short name (input_required or input-required) and the
// enum name (SESSION_STATUS_INPUT_REQUIRED), in any case.
type statusFlag brokerv1.SessionStatus

func (f *statusFlag) UnmarshalText(text []byte) error {
	const enumPrefix = "SESSION_STATUS_"
	name := strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(string(text), "-", "_")), enumPrefix)
	if number := brokerv1.SessionStatus_value[enumPrefix+name]; number != 0 {
		*f = statusFlag(number)
		return nil
	}
	var validNames []string
	for number := 1; number < len(brokerv1.SessionStatus_name); number++ {
		validNames = append(validNames, client.Word(brokerv1.SessionStatus(number)))
	}
	return fmt.Errorf("%q is not a status: expected one of %s", text, strings.Join(validNames, ", "))
}

// parseURLFlag parses value as an HTTP or HTTPS base URL, and removes trailing slashes. The error names flagName but
// omits value, which may contain a password.
func parseURLFlag(flagName, value string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimRight(value, "/"))
	if err != nil || !isBaseURL(parsed) {
		return nil, fmt.Errorf(
			"%s must be an address such as https://broker.example.com, without credentials, query or fragment", flagName)
	}
	return parsed, nil
}

func isBaseURL(parsed *url.URL) bool {
	isHTTP := parsed.Scheme == "http" || parsed.Scheme == "https"
	hasExtraComponents := parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != ""
	return isHTTP && parsed.Host != "" && !hasExtraComponents
}

// checkMinimum returns an error that names flagName if value is less than minimum.
func checkMinimum[T cmp.Ordered](flagName string, value, minimum T) error {
	if value < minimum {
		return fmt.Errorf("%s must be %v or more, got %v", flagName, minimum, value)
	}
	return nil
}
