package orbit

import (
	"context"
	"maps"
	"slices"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
)

// PermissionCheck reports on which of ids, resources of resourceType, the caller has ability. isSupported is false if
// the broker cannot check that type or ability. A query calls it once for each type and ability, with sorted and
// distinct ids.
type PermissionCheck func(
	ctx context.Context, resourceType, ability string, ids []int64,
) (authorized map[int64]bool, isSupported bool, err error)

// permissionRequest holds all IDs and abilities that Orbit asks about for one resource type. Both may have duplicates.
type permissionRequest struct {
	resourceType string
	ids          []int64
	abilities    []string
}

// buildRedactionResponse returns the resources in required that checkPermission authorizes, and the resource types that
// it does not support.
func buildRedactionResponse(
	ctx context.Context, required *orbitv1.RedactionRequired, checkPermission PermissionCheck,
) (response *orbitv1.RedactionResponse, withheldTypes []string, err error) {
	response = &orbitv1.RedactionResponse{ResultId: required.GetResultId()}
	requests := groupByResourceType(required.GetResources())
	for _, resourceType := range slices.Sorted(maps.Keys(requests)) {
		authorized, isSupported, err := requests[resourceType].authorizeIDs(ctx, checkPermission)
		if err != nil {
			return nil, nil, err // denying the resources instead would make an outage look like an empty result
		}
		if !isSupported {
			withheldTypes = append(withheldTypes, resourceType)
		}
		response.Authorizations = append(response.Authorizations,
			&orbitv1.ResourceAuthorization{ResourceType: resourceType, Authorized: authorized})
	}
	return response, withheldTypes, nil
}

// groupByResourceType merges the entries of resources that have the same type, because Orbit reads only the first
// authorization for each type. It ignores entries without IDs.
func groupByResourceType(resources []*orbitv1.ResourceToAuthorize) map[string]permissionRequest {
	requests := map[string]permissionRequest{}
	for _, resource := range resources {
		if len(resource.GetResourceIds()) == 0 {
			continue
		}
		request := requests[resource.GetResourceType()]
		request.resourceType = resource.GetResourceType()
		request.ids = append(request.ids, resource.GetResourceIds()...)
		request.abilities = append(request.abilities, resource.GetAbilities()...)
		requests[request.resourceType] = request
	}
	return requests
}

// authorizeIDs returns the IDs of r that checkPermission authorizes for every ability. A request without abilities is
// unsupported, because no check could authorize it.
func (r permissionRequest) authorizeIDs(
	ctx context.Context, checkPermission PermissionCheck,
) (authorized map[int64]bool, isSupported bool, err error) {
	if len(r.abilities) == 0 {
		return nil, false, nil
	}
	slices.Sort(r.ids)
	slices.Sort(r.abilities)
	ids, abilities := slices.Compact(r.ids), slices.Compact(r.abilities)
	authorized = make(map[int64]bool, len(ids))
	for _, id := range ids {
		authorized[id] = true
	}
	for _, ability := range abilities {
		hasAbility, isSupported, err := checkPermission(ctx, r.resourceType, ability, ids)
		if err != nil || !isSupported {
			return nil, false, err
		}
		maps.DeleteFunc(authorized, func(id int64, _ bool) bool { return !hasAbility[id] })
	}
	return authorized, true, nil
}
