package tax

import "testing"

func TestAdds(t *testing.T) { t.Log("adding") }
