package errors

import "slices"

// omittedValue replaces the value of a private metadata entry.
const omittedValue = "(omitted)"

// FormatPublicGuidance returns the guidance of r without its private metadata, for readers other than its caller.
func (r *Refusal) FormatPublicGuidance() string { return r.omitPrivateMetadata().Error() }

func (r Refusal) omitPrivateMetadata() *Refusal {
	r.metadata, r.additional = slices.Clone(r.metadata), slices.Clone(r.additional)
	for i, entry := range r.metadata {
		if entry.Private {
			r.metadata[i].Value = omittedValue
		}
	}
	for i, additional := range r.additional {
		r.additional[i] = additional.omitPrivateMetadata()
	}
	return &r
}
