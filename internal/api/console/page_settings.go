package console

import (
	"net/url"
	"slices"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/settings"
)

const settingsPath = "/settings"

// settingsChooserPage is the data of settings_chooser.html.
type settingsChooserPage struct {
	Target            settings.Target
	SuggestedProjects []string
	Refusal           *brokererrors.Refusal
}

// settingsPage is the data of settings.html.
type settingsPage struct {
	settings.Overview
	// Namespace is the project or the group of the page.
	Namespace *access.NamespaceSettings
	// GeneralRows has the keys that every namespace has, and GroupRows those of the top-level group.
	GeneralRows, ToolRuleRows, GroupRows []settingRow
	FlowRows                             []flowRow
	// Form holds the entries of a refused form, and Refusal the cause.
	Form    settingsForm
	Refusal *brokererrors.Refusal
	IsSaved bool
}

func newSettingsPage(overview settings.Overview, form settingsForm) settingsPage {
	page := settingsPage{Overview: overview, Namespace: overview.Chain[0], Form: form}
	for _, setting := range overview.Settings {
		row := newSettingRow(setting, overview.CanManage, form)
		switch {
		case row.IsToolRule:
			page.ToolRuleRows = append(page.ToolRuleRows, row)
		case setting.Key.IsTopLevelOnly():
			page.GroupRows = append(page.GroupRows, row)
		default:
			page.GeneralRows = append(page.GeneralRows, row)
		}
	}
	for _, flow := range overview.Flows {
		page.FlowRows = append(page.FlowRows, newFlowRow(flow, overview.CanManage, form))
	}
	return page
}

// IsProject reports whether the page is that of a project.
func (p settingsPage) IsProject() bool { return p.Namespace.Kind == access.NamespaceProject }

// ListParentGroups returns the groups above the page's namespace, starting with the top-level group.
func (p settingsPage) ListParentGroups() []*access.NamespaceSettings {
	groups := slices.Clone(p.Chain[1:])
	slices.Reverse(groups)
	return groups
}

// ListNewRuleOptions returns the effects from which a new tool rule can choose.
func (p settingsPage) ListNewRuleOptions() []selectOption {
	key := access.NewToolRuleKey("")
	return buildValueOptions(key, key.ListValues(), p.Form.getNewRuleEffect())
}

// ListOrphanedEntries returns the entries of a refused form, as "key=value", that the page has no control for.
func (p settingsPage) ListOrphanedEntries() []string {
	form := p.Form.clone()
	for _, row := range slices.Concat(p.GeneralRows, p.ToolRuleRows, p.GroupRows) {
		if row.HasControl {
			delete(form.Values, string(row.Key))
		}
	}
	if p.CanManage {
		form.NewRuleTool = ""
	}
	return form.listEntries()
}

// readSettingsTarget returns the project or the group in the query of r. A form also posts to a URL that has it.
func readSettingsTarget(r *pageRequest) settings.Target {
	return settings.Target{Project: r.getQueryValue("project"), Group: r.getQueryValue("group")}
}

// formatSettingsPath returns the URL of the page of target.
func formatSettingsPath(target settings.Target) string {
	if target.Group != "" {
		return settingsPath + "?group=" + url.QueryEscape(target.Group)
	}
	return settingsPath + "?project=" + url.QueryEscape(target.Project)
}

// showSettings responds with the settings of the project or the group in the query. If the query has neither, or if
// they cannot be read, it responds with the form that chooses one.
func (c *console) showSettings(r *pageRequest) error {
	if err := r.caller.Authorize(access.ActionReadSettings); err != nil {
		return err
	}
	chooser := settingsChooserPage{Target: readSettingsTarget(r)}
	if chooser.Target == (settings.Target{}) {
		chooser.SuggestedProjects = c.listSuggestedProjects(r)
		return c.renderPage(r, pageSettingsChooser, chooser, nil)
	}
	overview, err := c.config.Settings.GetOverview(r.getContext(), r.caller, chooser.Target)
	if err != nil {
		chooser.Refusal = c.recordRefusal(r, err)
		return c.renderPage(r, pageSettingsChooser, chooser, chooser.Refusal)
	}
	page := newSettingsPage(overview, settingsForm{})
	page.IsSaved = overview.CanManage && r.request.URL.Query().Has("saved")
	return c.renderPage(r, pageSettings, page, nil)
}

// listSuggestedProjects returns the sorted paths of the projects that the caller maintains or has used recently. A
// failed lookup is only logged, because the page is usable without them.
func (c *console) listSuggestedProjects(r *pageRequest) []string {
	maintained := c.listMaintainedProjects(r)
	recent, err := c.listRecentProjects(r)
	_ = c.recordRefusal(r, err)
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(maintained, recent))))
}

// updateSettings makes the changes of the posted form, or none of them.
func (c *console) updateSettings(r *pageRequest) error {
	if err := r.caller.Authorize(access.ActionChangeSettings); err != nil {
		return err
	}
	form := readSettingsForm(r)
	changes, err := form.buildChanges()
	if err == nil && len(changes.Set)+len(changes.Unset) == 0 {
		r.redirectTo(formatSettingsPath(readSettingsTarget(r)))
		return nil
	}
	if err == nil {
		_, err = c.config.Settings.Update(r.getContext(), r.caller, readSettingsTarget(r), changes)
	}
	return c.finishSettingsChange(r, form, err)
}

// updateFlowSetting enables, disables or resets the posted flow.
func (c *console) updateFlowSetting(r *pageRequest) error {
	form := settingsForm{FlowName: r.getFormValue("flow"), FlowVersion: r.getFormValue("version")}
	err := c.config.Settings.ChangeDisplayedFlow(r.getContext(), r.caller, readSettingsTarget(r), settings.FlowChange{
		FlowName: form.FlowName, Operation: settings.FlowOperation(r.getFormValue("operation")),
		Version: form.FlowVersion, DisplayedDigest: r.getFormValue("digest"),
	})
	return c.finishSettingsChange(r, form, err)
}

// finishSettingsChange redirects to the settings page if changeErr is nil. Otherwise it responds with the current
// settings, changeErr and the entries of form, or returns changeErr if the settings cannot be read.
func (c *console) finishSettingsChange(r *pageRequest, form settingsForm, changeErr error) error {
	target := readSettingsTarget(r)
	if changeErr == nil {
		r.redirectTo(formatSettingsPath(target) + "&saved")
		return nil
	}
	overview, err := c.config.Settings.GetOverview(r.getContext(), r.caller, target)
	if err != nil {
		return changeErr
	}
	page := newSettingsPage(overview, form)
	page.Refusal = c.recordRefusal(r, changeErr)
	return c.renderPage(r, pageSettings, page, page.Refusal)
}
