int before(int n) { return n + 1; }

// Its first instruction faults, and the byte before that is the other function's.
int load(const int *p) { return *p; }
