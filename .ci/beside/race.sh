go test -race -run Race .
