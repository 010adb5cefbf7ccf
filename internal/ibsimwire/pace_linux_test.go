package ibsimwire

import "testing"

// waits counts the reads, of so many packets each, that the pacer would hold up.
func waits(p *pacer, reads, packets int) (n int) {
	for range reads {
		if p.gathering {
			n++
		}
		p.note(packets)
	}
	return n
}

func TestPacerWaitsOnlyWhereItPays(t *testing.T) {
	const reads = 100 * trialEvery
	for name, test := range map[string]struct{ packets, least, most int }{
		"single packets meet only the trials": {1, 1, reads/(trialEvery<<maxBackoff) + maxBackoff},
		"a steady stream gathers":             {worthGathering, reads - trialEvery, reads},
		"a backlog never waits":               {BatchSize, 0, 0},
	} {
		if got := waits(new(pacer), reads, test.packets); got < test.least || got > test.most {
			t.Errorf("%s: %d of %d reads waited, want %d to %d", name, got, reads, test.least, test.most)
		}
	}
}

func TestPacerGivesUpSoonAfterAStreamEnds(t *testing.T) {
	var p pacer
	waits(&p, 100*trialEvery, worthGathering)
	if got := waits(&p, trialEvery, 1); got != maxCredit {
		t.Errorf("%d single packets waited, want %d", got, maxCredit)
	}
}
