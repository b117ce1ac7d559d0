package diagnose

import "testing"

func TestUnderMinISR(t *testing.T) {
	for _, tc := range []struct {
		configured, replicas, inSync int
		want                         Verdict
	}{
		{configured: 2, replicas: 3, inSync: 2, want: No},
		{configured: 2, replicas: 3, inSync: 1, want: Yes},
		{configured: 3, replicas: 2, inSync: 2, want: No},
		{configured: 3, replicas: 2, inSync: 1, want: Yes},
		{configured: Unknown, replicas: 3, inSync: 3, want: No},
		{configured: Unknown, replicas: 3, inSync: 2, want: CannotTell},
		{configured: Unknown, replicas: 3, inSync: 0, want: Yes},
	} {
		if got := UnderMinISR(tc.configured, tc.replicas, tc.inSync); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
