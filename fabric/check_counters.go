package fabric

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

func (s *Survey) checkCounters(ctx context.Context, client *pm.Client, config CheckConfig) (findings []Finding, _ error) {
	ports, asked := s.countedPorts()
	read := func() ([]pm.Result, error) {
		results := make([]pm.Result, len(asked))
		for i, result := range client.ReadAll(ctx, asked, pm.ReadConfig{Window: config.Window, ErrorsOnly: true}) {
			if results[i] = result; result.Err != nil && !isNodesFault(result.Err) {
				return nil, fmt.Errorf("read the counters: %w", result.Err)
			}
		}
		return results, nil
	}
	results, err := read()
	period := ""
	if err == nil && config.Interval > 0 {
		period = fmt.Sprint(" in ", config.Interval)
		results, err = growth(ctx, results, config.Interval, read)
	}
	unread := map[*Node]bool{}
	for i, result := range results {
		if port := ports[i]; result.Err != nil && !unread[port.Node] {
			unread[port.Node] = true
			findings = append(findings, finding(SilentNode, port, "its counters cannot be read: %v", result.Err))
		} else if counts := errorCounts(result.Counters); counts != "" {
			findings = append(findings, finding(LinkErrors, port, "counts %s%s", counts, period))
		}
	}
	return findings, err
}

// countedPorts lists the ends of the active links, which are those that a counter query can reach.
func (s *Survey) countedPorts() (ports []*Port, asked []pm.Port) {
	for _, node := range s.Nodes {
		for i := range node.Ports {
			if port := &node.Ports[i]; port.Peer != nil && port.State == mad.PortActive && port.EndPort().LID.IsUnicast() {
				ports, asked = append(ports, port), append(asked, pm.Port{LID: port.EndPort().LID, Number: port.Number})
			}
		}
	}
	return ports, asked
}

func growth(ctx context.Context, first []pm.Result, interval time.Duration, read func() ([]pm.Result, error)) ([]pm.Result, error) {
	select {
	case <-time.After(interval):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	second, err := read()
	for i := range second {
		if first[i].Err != nil {
			second[i] = first[i]
		}
		second[i].Counters = second[i].Since(first[i].Counters)
	}
	return second, err
}

// errorCounts includes a counter that has stopped at its limit, since that would hide any growth.
func errorCounts(counters pm.Counters) string {
	var counts []string
	for _, counter := range errorCounters {
		switch value, _ := counters.Value(counter); {
		case counters.Saturated(counter):
			counts = append(counts, fmt.Sprintf("%v at its limit", counter))
		case value > 0:
			counts = append(counts, fmt.Sprintf("%v %d", counter, value))
		}
	}
	return strings.Join(counts, ", ")
}

var errorCounters = slices.DeleteFunc(pm.AllCounters(), func(c pm.Counter) bool { return !c.IsError() })
