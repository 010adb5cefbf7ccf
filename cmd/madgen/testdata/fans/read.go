package fans

import (
	"context"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/vendorclass"
)

func readFan(ctx context.Context, service *mad.Service, lid mad.LID, number uint32) (fan Fan, err error) {
	client, err := vendorclass.NewClient(ctx, service, class)
	if err == nil {
		err = client.Get(ctx, mad.Addr{LID: lid}, &fan, number)
	}
	return fan, err
}
