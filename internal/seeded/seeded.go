// Package seeded draws the numbers that Python's random module draws from the
// same seed. Trees use a minion's id as a seed to spread cron jobs, and those
// must not move when Brine takes over.
package seeded

import (
	"crypto/rand"
	"crypto/sha512"
	"math/big"
	"math/bits"
	"slices"

	"brine/internal/value"
)

const stateWords = 624

// Source is the Mersenne Twister MT19937.
type Source struct {
	state [stateWords]uint32
	next  int
}

// New seeds a source from an integer or from text. A nil seed is unpredictable.
func New(seed any) *Source {
	number := new(big.Int)
	switch t := seed.(type) {
	case nil:
		number.SetBytes([]byte(rand.Text()))
	case int64:
		number.SetInt64(t)
	case *big.Int:
		number = t
	default:
		text := []byte(value.Str(t))
		digest := sha512.Sum512(text)
		number.SetBytes(append(text, digest[:]...))
	}
	key := make([]uint32, max(1, (number.BitLen()+31)/32))
	for i, b := range slices.Backward(number.Bytes()) {
		at := (number.BitLen()+7)/8 - 1 - i
		key[at/4] |= uint32(b) << (at % 4 * 8)
	}
	s := &Source{next: stateWords}
	s.mix(key)
	return s
}

// mix is the reference algorithm's seeding from an array.
func (s *Source) mix(key []uint32) {
	mt := &s.state
	mt[0] = 19650218
	for i := uint32(1); i < stateWords; i++ {
		mt[i] = 1812433253*(mt[i-1]^mt[i-1]>>30) + i
	}
	i := 1
	stir := func(factor, addend uint32) {
		mt[i] = (mt[i] ^ (mt[i-1]^mt[i-1]>>30)*factor) + addend
		if i++; i == stateWords {
			mt[0], i = mt[stateWords-1], 1
		}
	}
	for k := range max(stateWords, len(key)) {
		stir(1664525, key[k%len(key)]+uint32(k%len(key)))
	}
	for range stateWords - 1 {
		stir(1566083941, -uint32(i))
	}
	mt[0] = 1 << 31
}

func (s *Source) word() uint32 {
	mt := &s.state
	if s.next == stateWords {
		for i := range mt {
			y := mt[i]&(1<<31) | mt[(i+1)%stateWords]&(1<<31-1)
			mt[i] = mt[(i+397)%stateWords] ^ y>>1 ^ (y&1)*0x9908b0df
		}
		s.next = 0
	}
	y := mt[s.next]
	s.next++
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Below returns a number from 0 up to n, which must be positive.
func (s *Source) Below(n int64) int64 {
	width := bits.Len64(uint64(n))
	for {
		drawn := uint64(s.word() >> max(0, 32-width))
		if width > 32 {
			drawn |= uint64(s.word()>>(64-width)) << 32
		}
		if drawn < uint64(n) {
			return int64(drawn)
		}
	}
}

// Sample returns size distinct items, no more than there are, in the order drawn.
func (s *Source) Sample(items []any, size int) []any {
	// Python draws from a shrinking pool unless a set of the picks would be smaller.
	poolLimit := 21
	if size > 5 {
		poolLimit += 1 << ((bits.Len(uint(size*3-1)) + 1) / 2 * 2)
	}
	picks, pool, taken := make([]any, 0, size), slices.Clone(items), map[int64]bool{}
	for len(picks) < size {
		if len(items) <= poolLimit {
			last := len(items) - len(picks) - 1
			at := s.Below(int64(last) + 1)
			picks, pool[at] = append(picks, pool[at]), pool[last]
		} else if at := s.Below(int64(len(items))); !taken[at] {
			picks, taken[at] = append(picks, items[at]), true
		}
	}
	return picks
}
