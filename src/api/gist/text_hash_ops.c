/*
 * text_hash_ops.c
 *	  The GiST operator class text_hash_ops, for equality of text.
 *
 * A key is a range of 32-bit hashes packed into an int8, and in a leaf both its
 * ends are the hash of the row's text.  Descending the tree thus compares
 * integers where btree_gist compares strings under a collation.  Different
 * texts can share a hash, so every match is rechecked.
 */
#include "postgres.h"

#include "access/gist.h"
#include "access/stratnum.h"
#include "utils/sortsupport.h"

#include "algo/value/sort.h"
#include "util/compat.h"
#include "util/text_hash.h"

typedef struct HashRange
{
	uint32 low;
	uint32 high;
} HashRange;

typedef struct SplitEntry
{
	HashRange range;
	OffsetNumber offset;
} SplitEntry;

/* The text that a scan last looked for, kept so that it is hashed once and not at each index entry. */
typedef struct HashedQuery
{
	uint32 hash;
	size_t length;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} HashedQuery;

PG_FUNCTION_INFO_V1(resched_text_hash_compress);
PG_FUNCTION_INFO_V1(resched_text_hash_consistent);
PG_FUNCTION_INFO_V1(resched_text_hash_union);
PG_FUNCTION_INFO_V1(resched_text_hash_penalty);
PG_FUNCTION_INFO_V1(resched_text_hash_picksplit);
PG_FUNCTION_INFO_V1(resched_text_hash_same);
PG_FUNCTION_INFO_V1(resched_text_hash_sortsupport);

static inline HashRange
hashes_from_key(Datum key)
{
	uint64 packed = DatumGetUInt64(key);

	return (HashRange){(uint32) (packed >> 32), (uint32) packed};
}

static inline Datum
hashes_to_key(HashRange range)
{
	return UInt64GetDatum((uint64) range.low << 32 | range.high);
}

static inline HashRange
hashes_merge(HashRange a, HashRange b)
{
	return (HashRange){Min(a.low, b.low), Max(a.high, b.high)};
}

static int
hashes_order(HashRange a, HashRange b)
{
	if (a.low != b.low)
		return COMPARE(a.low, b.low);
	return COMPARE(a.high, b.high);
}

Datum
resched_text_hash_compress(PG_FUNCTION_ARGS)
{
	GISTENTRY *entry = (GISTENTRY *) PG_GETARG_POINTER(0);
	GISTENTRY *leaf;
	uint32 hash;

	if (!entry->leafkey)
		PG_RETURN_POINTER(entry);
	hash = text_hash(entry->key, PG_GET_COLLATION());
	leaf = palloc(sizeof(GISTENTRY));
	gistentryinit(*leaf, hashes_to_key((HashRange){hash, hash}), entry->rel, entry->page, entry->offset, false);
	PG_RETURN_POINTER(leaf);
}

/* A rescan may bring another text at the same address, so the bytes are compared. */
static uint32
query_hash(FunctionCallInfo fcinfo, text *query)
{
	HashedQuery *last = fcinfo->flinfo->fn_extra;
	size_t length = VARSIZE_ANY_EXHDR(query);

	if (last == NULL || last->length != length || memcmp(last->bytes, VARDATA_ANY(query), length) != 0)
	{
		uint32 hash = text_hash(PointerGetDatum(query), PG_GET_COLLATION());
		size_t size = offsetof(HashedQuery, bytes) + length;

		last = last == NULL ? MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, size) : repalloc(last, size);
		last->hash = hash;
		last->length = length;
		memcpy(last->bytes, VARDATA_ANY(query), length);
		fcinfo->flinfo->fn_extra = last;
	}
	return last->hash;
}

Datum
resched_text_hash_consistent(PG_FUNCTION_ARGS)
{
	HashRange range = hashes_from_key(((GISTENTRY *) PG_GETARG_POINTER(0))->key);
	StrategyNumber strategy = PG_GETARG_UINT16(2);
	bool *recheck = (bool *) PG_GETARG_POINTER(4);
	uint32 hash;

	if (strategy == TEXT_HASH_STRATEGY)
		hash = PG_GETARG_UINT32(1);
	else if (strategy == BTEqualStrategyNumber)
		hash = query_hash(fcinfo, PG_GETARG_TEXT_PP(1));
	else
		elog(ERROR, "unrecognized strategy number: %d", strategy);
	*recheck = true;
	PG_RETURN_BOOL(range.low <= hash && hash <= range.high);
}

Datum
resched_text_hash_union(PG_FUNCTION_ARGS)
{
	GistEntryVector *entries = (GistEntryVector *) PG_GETARG_POINTER(0);
	int *size = (int *) PG_GETARG_POINTER(1);
	HashRange range = hashes_from_key(entries->vector[0].key);

	for (int i = 1; i < entries->n; i++)
		range = hashes_merge(range, hashes_from_key(entries->vector[i].key));
	*size = sizeof(int64);
	return hashes_to_key(range);
}

/* Exactly 0 wherever the hash is covered already, which leaves the choice to the next column. */
Datum
resched_text_hash_penalty(PG_FUNCTION_ARGS)
{
	HashRange before = hashes_from_key(((GISTENTRY *) PG_GETARG_POINTER(0))->key);
	HashRange after = hashes_merge(before, hashes_from_key(((GISTENTRY *) PG_GETARG_POINTER(1))->key));
	float *penalty = (float *) PG_GETARG_POINTER(2);

	*penalty = (float) ((after.high - after.low) - (before.high - before.low));
	PG_RETURN_POINTER(penalty);
}

static int
compare_split_entries(const void *a, const void *b)
{
	return hashes_order(((const SplitEntry *) a)->range, ((const SplitEntry *) b)->range);
}

/*
 * The cut nearest to the middle that leaves no hash on both sides, however
 * uneven it is.  Failing that it is the middle, and GiST then deals out by the
 * next column those entries that could go to either side.
 */
static int
choose_cut(const SplitEntry *sorted, int count)
{
	int middle = count / 2;
	uint32 reach = sorted[0].range.high;
	int best = 0;

	for (int cut = 1; cut < count; cut++)
	{
		if (reach < sorted[cut].range.low && (best == 0 || abs(cut - middle) < abs(best - middle)))
			best = cut;
		reach = Max(reach, sorted[cut].range.high);
	}
	return best > 0 ? best : middle;
}

/* Lists the entries of one side, and returns its key. */
static Datum
fill_side(const SplitEntry *entries, int count, OffsetNumber *offsets)
{
	HashRange range = entries[0].range;

	for (int i = 0; i < count; i++)
	{
		offsets[i] = entries[i].offset;
		range = hashes_merge(range, entries[i].range);
	}
	return hashes_to_key(range);
}

Datum
resched_text_hash_picksplit(PG_FUNCTION_ARGS)
{
	GistEntryVector *entries = (GistEntryVector *) PG_GETARG_POINTER(0);
	GIST_SPLITVEC *split = (GIST_SPLITVEC *) PG_GETARG_POINTER(1);
	int count = entries->n - FirstOffsetNumber;
	SplitEntry *sorted = palloc(count * sizeof(SplitEntry));

	for (int i = 0; i < count; i++)
	{
		sorted[i].offset = (OffsetNumber) (FirstOffsetNumber + i);
		sorted[i].range = hashes_from_key(entries->vector[sorted[i].offset].key);
	}
	qsort(sorted, count, sizeof(SplitEntry), compare_split_entries);

	/* GiST may move entries across afterwards, so each side has room for all. */
	split->spl_left = palloc(entries->n * sizeof(OffsetNumber));
	split->spl_right = palloc(entries->n * sizeof(OffsetNumber));
	split->spl_nleft = choose_cut(sorted, count);
	split->spl_nright = count - split->spl_nleft;
	split->spl_ldatum = fill_side(sorted, split->spl_nleft, split->spl_left);
	split->spl_rdatum = fill_side(sorted + split->spl_nleft, split->spl_nright, split->spl_right);
	PG_RETURN_POINTER(split);
}

Datum
resched_text_hash_same(PG_FUNCTION_ARGS)
{
	bool *same = (bool *) PG_GETARG_POINTER(2);

	*same = PG_GETARG_INT64(0) == PG_GETARG_INT64(1);
	PG_RETURN_POINTER(same);
}

static int
compare_keys(Datum a, Datum b, SortSupport support)
{
	return hashes_order(hashes_from_key(a), hashes_from_key(b));
}

/* CREATE INDEX sorts, in place of inserting row by row, if every column's operator class can. */
Datum
resched_text_hash_sortsupport(PG_FUNCTION_ARGS)
{
	((SortSupport) PG_GETARG_POINTER(0))->comparator = compare_keys;
	PG_RETURN_VOID();
}
