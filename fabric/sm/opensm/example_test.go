package opensm_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/madstack/madstack/fabric/sm/opensm"
)

func Example() {
	options, warnings, err := opensm.ReadOptions(strings.NewReader("sm_priority 12\nperfmgr TRUE\n"), "opensm.conf")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(warnings)

	const rules = "Default=0x7fff : ALL=full ; storage=0x20,ipoib,mtu=5 : ALL_CAS=full ;"
	partitions, _, err := opensm.ReadPartitions(strings.NewReader(rules), "partitions.conf")
	if err != nil {
		log.Fatal(err)
	}
	config := options.Config // for sm.Start
	config.Partitions = partitions
	fmt.Println(config.Priority, partitions.Groups()[0].MGID)
	// Output:
	// [opensm.conf:2: perfmgr is not honoured]
	// 12 ff12:401b:8020::ffff:ffff
}
