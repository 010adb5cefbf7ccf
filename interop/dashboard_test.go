//go:build interop

package interop

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"testing"
)

// A dashboard is what Grafana's file says about queries.
type dashboard struct {
	Templating struct {
		List []struct{ Type, Name, Query string }
	}
	Panels []dashboardPanel
}

type dashboardPanel struct {
	Type, Title     string
	Panels          []dashboardPanel // of a collapsed row
	Targets         []struct{ Expr, LegendFormat string }
	Transformations []struct {
		Options struct{ RenameByName map[string]string }
	}
}

// A dashboardViewer asks Prometheus as Grafana would.
type dashboardViewer struct {
	server    prometheus
	variables map[string]string
}

// checkDashboard asks each query of the shipped dashboard, with the exporter instance chosen.
func checkDashboard(t *testing.T, server prometheus, instance string) {
	var board dashboard
	file, err := os.ReadFile("../deploy/dashboard.json")
	if err == nil {
		err = json.Unmarshal(file, &board)
	}
	if err != nil || len(board.Panels) == 0 {
		t.Fatalf("the dashboard has %d panels: %v", len(board.Panels), err)
	}
	viewer := dashboardViewer{server, map[string]string{"__rate_interval": "1m", "__range": "1h"}}
	for _, variable := range board.Templating.List {
		if variable.Type != "datasource" {
			viewer.variables[variable.Name] = viewer.choose(t, variable.Query, instance)
		}
	}
	viewer.checkPanels(t, board.Panels)
}

func (v dashboardViewer) ask(t *testing.T, expression string) []map[string]string {
	t.Helper()
	return v.server.query(t, os.Expand(expression, func(name string) string {
		if v.variables[name] == "" {
			t.Fatalf("%s: no value for the variable %s", expression, name)
		}
		return v.variables[name]
	}))
}

// choose returns the last of the values that a variable's query offers for instance.
func (v dashboardViewer) choose(t *testing.T, query, instance string) (value string) {
	t.Helper()
	match := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(query)
	if match == nil {
		t.Fatalf("a variable's query is %q, want label_values(SERIES, LABEL)", query)
	}
	for _, labels := range v.ask(t, match[1]) {
		if labels["instance"] == instance {
			value = max(value, labels[match[2]])
		}
	}
	if value == "" {
		t.Errorf("%s offers nothing", query)
	}
	return value
}

func (v dashboardViewer) checkPanels(t *testing.T, panels []dashboardPanel) {
	for _, panel := range panels {
		v.checkPanels(t, panel.Panels)
		if len(panel.Targets) == 0 && panel.Type != "row" {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			series := v.ask(t, target.Expr)
			if len(series) == 0 || panel.Type == "stat" && len(series) > 1 {
				t.Errorf("%s has %d series: %s", panel.Title, len(series), target.Expr)
				continue
			}
			for _, label := range panel.shownLabels(target.LegendFormat) {
				if !slices.ContainsFunc(series, func(labels map[string]string) bool { return labels[label] != "" }) {
					t.Errorf("%s shows the label %s, which no series has: %s", panel.Title, label, target.Expr)
				}
			}
		}
	}
}

// shownLabels lists the labels in a legend, and in the columns of the panel's table.
func (p dashboardPanel) shownLabels(legend string) (labels []string) {
	for _, match := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(legend, -1) {
		labels = append(labels, match[1])
	}
	for _, transformation := range p.Transformations {
		for column := range transformation.Options.RenameByName {
			if column != "Value" {
				labels = append(labels, column)
			}
		}
	}
	return labels
}
