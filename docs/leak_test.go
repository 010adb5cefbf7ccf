package docs_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func query(ctx context.Context, service *mad.Service, attr mad.AttrID) (mad.Buf, error) {
	request := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSubnLID, Version: 1, Method: mad.Get, Attr: attr}.Put(request)
	return service.Do(ctx, mad.Addr{LID: 2}, request, nil)
}

func alive(ctx context.Context, service *mad.Service) bool {
	_, err := query(ctx, service, wire.AttrNodeInfo) // line 25: never released
	return err == nil
}

func name(ctx context.Context, service *mad.Service) (string, error) {
	response, err := query(ctx, service, wire.AttrNodeDescription) // line 30: nor is this
	if err != nil {
		return "", err
	}
	return wire.Text(response.Bytes()[64:]).String(), nil
}

func watch(ctx context.Context, service *mad.Service) (string, error) {
	for i := 0; i < 100 && alive(ctx, service); i++ {
		time.Sleep(time.Second)
	}
	return name(ctx, service)
}

// The page leaves out directories and this test's own frame, and its TIDs are those of one run.
var unsteady = regexp.MustCompile(`(?m)^ +\S.* in docs_test\.Test.*\n|TID 0x\w+|^ {6}(.*/)?|docs_test\.`)

func TestTheLibraryPageShowsRealLeakReports(t *testing.T) {
	page := unsteady.ReplaceAllString(read(t, "library.md"), "")
	for _, stacks := range []string{"", "1"} {
		t.Setenv("MADSTACK_LEAK_STACKS", stacks)
		synctest.Test(t, func(t *testing.T) {
			port, err := simtest.Start(t, sim.Demo()).Attach("gpu01 mlx5_0")
			if err != nil {
				t.Fatal(err)
			}
			service := mad.NewService(port, mad.Config{})
			if _, err := watch(t.Context(), service); err != nil {
				t.Error(err)
			}
			time.Sleep(time.Second)
			report := fmt.Sprintln(service.Close())
			if !strings.Contains(page, "```text\n"+unsteady.ReplaceAllString(report, "")+"```") {
				t.Errorf("library.md lacks this report:\n%s", report)
			}
		})
	}
}
