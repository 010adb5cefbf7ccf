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

// checkDashboard asks each query of the shipped dashboard as Grafana would, with the exporter instance chosen.
func checkDashboard(t *testing.T, server prometheus, instance string) {
	var board dashboard
	file, err := os.ReadFile("../deploy/dashboard.json")
	if err == nil {
		err = json.Unmarshal(file, &board)
	}
	if err != nil || len(board.Panels) == 0 {
		t.Fatalf("the dashboard has %d panels: %v", len(board.Panels), err)
	}

	chosen := map[string]string{"__rate_interval": "1m", "__range": "1h"}
	ask := func(expression string) []map[string]string {
		return server.query(t, os.Expand(expression, func(name string) string {
			if chosen[name] == "" {
				t.Fatalf("%s: no variable %s", expression, name)
			}
			return chosen[name]
		}))
	}
	for _, variable := range board.Templating.List {
		if variable.Type == "datasource" {
			continue
		}
		match := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
		if match == nil {
			t.Fatalf("variable %s is %q, want label_values(SERIES, LABEL)", variable.Name, variable.Query)
		}
		for _, labels := range ask(match[1]) {
			if labels["instance"] == instance {
				chosen[variable.Name] = max(chosen[variable.Name], labels[match[2]])
			}
		}
		if chosen[variable.Name] == "" {
			t.Fatalf("variable %s offers nothing: %s", variable.Name, variable.Query)
		}
	}

	for _, panel := range board.Panels {
		for _, panel := range append(panel.Panels, panel) {
			if len(panel.Targets) == 0 && panel.Type != "row" {
				t.Errorf("%s has no query", panel.Title)
			}
			for _, target := range panel.Targets {
				series := ask(target.Expr)
				if len(series) == 0 || panel.Type == "stat" && len(series) > 1 {
					t.Errorf("%s has %d series: %s", panel.Title, len(series), target.Expr)
				}
				for _, label := range panel.shownLabels(target.LegendFormat) {
					if !slices.ContainsFunc(series, func(labels map[string]string) bool { return labels[label] != "" }) {
						t.Errorf("%s shows the label %s, which no series has: %s", panel.Title, label, target.Expr)
					}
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
