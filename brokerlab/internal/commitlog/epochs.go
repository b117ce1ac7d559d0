package commitlog

import "sort"

// epochStart is the first offset of one leader's reign.
type epochStart struct {
	epoch  int32
	offset int64
}

// BeginEpoch records that epoch starts at offset, unless it is the latest already.
func (l *Log) BeginEpoch(epoch int32, offset int64) {
	n := len(l.epochs)
	if n > 0 && l.epochs[n-1].epoch == epoch {
		return
	}
	for n > 0 && (l.epochs[n-1].epoch >= epoch || l.epochs[n-1].offset >= offset) {
		n--
	}
	l.epochs = append(l.epochs[:n], epochStart{epoch, offset})
}

// EpochAt returns the leader epoch that offset falls in, or -1.
func (l *Log) EpochAt(offset int64) int32 {
	i := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].offset > offset })
	if i == 0 {
		return -1
	}
	return l.epochs[i-1].epoch
}

// EpochEnd returns the latest epoch at or before epoch, and the offset at which
// it ends in this log. Both are -1 if epoch is newer than any that the log knows.
func (l *Log) EpochEnd(epoch int32) (int32, int64) {
	next := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].epoch > epoch })
	switch {
	case epoch < 0 || len(l.epochs) == 0:
		return -1, -1
	case next == len(l.epochs) && l.epochs[next-1].epoch == epoch:
		return epoch, l.end
	case next == len(l.epochs):
		return -1, -1
	case next == 0:
		return epoch, l.epochs[0].offset
	}
	return l.epochs[next-1].epoch, l.epochs[next].offset
}
