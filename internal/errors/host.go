package errors

import brokerv1 "example.com/broker/gen/broker/v1"

// NewHostNotAllowed returns the refusal for a connection to host, which no entry of allowed_hosts matches.
func NewHostNotAllowed(host string) *Refusal {
	return newRefusal(brokerv1.Reason_HOST_NOT_ALLOWED, VariantDefault, newEntry("host", host))
}

// NewHostNotPublic returns the refusal for a connection to host, which only a wildcard matches, and which does not
// resolve to a public address.
func NewHostNotPublic(host string) *Refusal {
	return newRefusal(brokerv1.Reason_HOST_NOT_ALLOWED, VariantHostNotPublic, newEntry("host", host))
}
