package cart

import (
	"fmt"
	"testing"
)

func TestAdds(t *testing.T) { t.Log("adding") }

func TestRounds(t *testing.T) {
	fmt.Print("no newline")
	t.Errorf("got %d,\nwant %d", 3, 4)
}

func TestSizes(t *testing.T) {
	for _, size := range []string{"small", "very large"} {
		size := size
		t.Run(size, func(t *testing.T) {
			t.Parallel()
			if size != "small" {
				t.Fatal("too large")
			}
		})
	}
}

func TestShips(t *testing.T) { t.Skip("not yet") }
