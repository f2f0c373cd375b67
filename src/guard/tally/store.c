/*
 * store.c
 *	  The tallies of busy keys, in shared memory.
 *
 * All the tallies of a key are in one bucket of a fixed table, where a new one takes the place of the least recently
 * used.  Their spellings and stretches are in an area of a fixed size.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/timestamp.h"

#include "guard/tally/shared.h"
#include "guard/tally/store.h"
#include "util/pg_allocator.h"

#define BUCKETS 256
#define BUCKET_SLOTS 16
#define AREA_SIZE ((Size) 3584 * 1024)

/* Emptied when the area is full. */
#define BUCKETS_SWEPT 16

#define MIN_STRETCHES 8

typedef struct Slot
{
	Oid database; /* InvalidOid if the slot is free */
	Oid rule;
	uint32 key_hash;
	uint32 dimension_hash;
	dsa_pointer spelling;
	dsa_pointer stretches;
	int spelling_length;
	int count;
	int allocated;
	int rule_counters; /* see counters_number() */
	Era era;
	uint64 birth;
	Taken taken;
	int64 cost;
	int64 margin;
	Instant lapses; /* the first hold that the lower bounds count */
	TimestampTz used_at;
} Slot;

typedef struct Bucket
{
	uint64 births;
	Slot slots[BUCKET_SLOTS];
} Bucket;

#define foreach_slot(slot, bucket) \
	for (Slot * (slot) = (bucket)->slots; (slot) < (bucket)->slots + BUCKET_SLOTS; (slot)++)

static const Segment *store;

bool
store_is_open(void)
{
	if (store == NULL)
		store = shared_segment(BUCKETS * sizeof(Bucket), AREA_SIZE);
	return store != NULL;
}

bool
store_may_have_rule(Oid rule)
{
	Counters *counters = counters_of(rule);

	/* The caller's rows must be seen by whoever starts the rule's first tally after this. */
	pg_memory_barrier();
	return counters != NULL && pg_atomic_read_u32(&counters->tallies) > 0;
}

static LWLock *
lock_of(const Bucket *bucket)
{
	return &store->locks[(bucket - (Bucket *) store->fixed) % SHARED_LOCKS].lock;
}

static Bucket *
lock_bucket(uint32 number, LWLockMode mode)
{
	Bucket *bucket = (Bucket *) store->fixed + number % BUCKETS;

	LWLockAcquire(lock_of(bucket), mode);
	return bucket;
}

static Bucket *
lock_key(Oid rule, uint32 key_hash, LWLockMode mode)
{
	return lock_bucket(murmurhash32(hash_combine(key_hash, rule)), mode);
}

static bool
is_of_key(const Slot *slot, Oid rule, uint32 key_hash)
{
	return slot->key_hash == key_hash && slot->rule == rule && slot->database == MyDatabaseId;
}

static bool
hashes_match(const Slot *slot, const TallyName *name)
{
	return is_of_key(slot, name->rule, name->key_hash) && slot->dimension_hash == name->dimension_hash;
}

static Slot *
find_slot(Bucket *bucket, const TallyName *name)
{
	foreach_slot (slot, bucket)
		if (hashes_match(slot, name) && slot->spelling_length == name->spelling.len &&
			memcmp(dsa_get_address(store->area, slot->spelling), name->spelling.data, name->spelling.len) == 0)
			return slot;
	return NULL;
}

static Tally
tally_in(const Slot *slot)
{
	return (Tally){dsa_get_address(store->area, slot->stretches), slot->count, slot->allocated};
}

/* It gets a new birth, so that a refill that is under way is discarded. */
static void
reset_slot(Bucket *bucket, Slot *slot, const Era *era)
{
	tally_in(slot).stretches[0] = STRETCH_UNKNOWN;
	slot->count = 1;
	slot->era = *era;
	slot->birth = ++bucket->births;
	slot->cost = 0;
	slot->margin = 0;
	slot->lapses = INSTANT_MAX;
}

static void
free_slot(Slot *slot)
{
	if (!OidIsValid(slot->database))
		return;
	dsa_free(store->area, slot->spelling);
	dsa_free(store->area, slot->stretches);
	pg_atomic_fetch_sub_u32(&counters_numbered(slot->rule_counters)->tallies, 1);
	*slot = (Slot){0};
}

/* What fills the area may be in any bucket, and long out of use. */
static void
sweep_buckets(void)
{
	uint32 first = murmurhash32((uint32) GetCurrentTimestamp());

	for (uint32 i = 0; i < BUCKETS_SWEPT; i++)
	{
		Bucket *bucket = lock_bucket(first + i, LW_EXCLUSIVE);

		foreach_slot (slot, bucket)
			free_slot(slot);
		LWLockRelease(lock_of(bucket));
	}
}

static void
unlock_bucket(Bucket *bucket, bool had_space)
{
	LWLockRelease(lock_of(bucket));
	if (!had_space)
		sweep_buckets();
}

bool
store_may_have_key(Oid rule, uint32 key_hash)
{
	Bucket *bucket = lock_key(rule, key_hash, LW_SHARED);
	bool found = false;

	foreach_slot (slot, bucket)
		found |= is_of_key(slot, rule, key_hash);
	unlock_bucket(bucket, true);
	return found;
}

void
store_drop_key(Oid rule, uint32 key_hash)
{
	Bucket *bucket = lock_key(rule, key_hash, LW_EXCLUSIVE);

	foreach_slot (slot, bucket)
		if (is_of_key(slot, rule, key_hash))
			free_slot(slot);
	unlock_bucket(bucket, true);
}

static void
debit_slot(Slot *slot, const Debit *debits, int count)
{
	Tally tally = tally_in(slot);

	for (int i = 0; i < count; i++)
	{
		tally_debit(&tally, debits[i].span, debits[i].amount);
		slot->taken += debits[i].amount;
	}
	slot->count = tally.count;
}

static TallyCopy
copy_slot(Slot *slot, const Era *era, Span span)
{
	Tally tally = tally_in(slot);
	TallyCopy copy = {
		tally_within(&pg_allocator, &tally, span), slot->birth, slot->taken, slot->cost, slot->margin, slot->lapses};

	if (slot->era.removals != era->removals || slot->lapses <= GetCurrentTimestamp())
		tally_forget_least(&copy.tally);
	slot->used_at = GetCurrentStatementStartTimestamp();
	return copy;
}

static TallyCopy
copy_of_nothing(void)
{
	return (TallyCopy){.tally = tally_within(&pg_allocator, &(Tally){&STRETCH_UNKNOWN, 1, 1}, SPAN_NEVER)};
}

TallyCopy
store_debit(const TallyName *name, const Era *era, const Debit *debits, int count, Span span)
{
	Bucket *bucket = lock_key(name->rule, name->key_hash, LW_EXCLUSIVE);
	Slot *own = find_slot(bucket, name);
	TallyCopy copy;

	foreach_slot (slot, bucket)
	{
		if (!hashes_match(slot, name))
			continue;
		if (!era_has_same_arrivals(&slot->era, era))
			reset_slot(bucket, slot, era);
		debit_slot(slot, debits, count);
	}
	copy = own == NULL ? copy_of_nothing() : copy_slot(own, era, span);
	unlock_bucket(bucket, true);
	return copy;
}

static Slot *
least_recently_used(Bucket *bucket)
{
	Slot *oldest = bucket->slots;

	foreach_slot (slot, bucket)
		if (slot->used_at < oldest->used_at)
			oldest = slot;
	return oldest;
}

/* Returns false if the area is full. */
static bool
create_slot(Bucket *bucket, const TallyName *name, const Era *era)
{
	Slot new = {.database = MyDatabaseId,
				.rule = name->rule,
				.key_hash = name->key_hash,
				.dimension_hash = name->dimension_hash,
				.spelling = dsa_allocate_extended(store->area, name->spelling.len, DSA_ALLOC_NO_OOM),
				.spelling_length = name->spelling.len,
				.allocated = MIN_STRETCHES,
				.rule_counters = counters_number(name->rule),
				.used_at = GetCurrentStatementStartTimestamp()};
	Slot *slot = least_recently_used(bucket);

	if (!DsaPointerIsValid(new.spelling))
		return false;
	new.stretches = dsa_allocate_extended(store->area, MIN_STRETCHES * sizeof(Stretch), DSA_ALLOC_NO_OOM);
	if (!DsaPointerIsValid(new.stretches))
	{
		dsa_free(store->area, new.spelling);
		return false;
	}
	memcpy(dsa_get_address(store->area, new.spelling), name->spelling.data, name->spelling.len);
	pg_atomic_fetch_add_u32(&counters_numbered(new.rule_counters)->tallies, 1);
	free_slot(slot);
	*slot = new;
	reset_slot(bucket, slot, era);
	return true;
}

void
store_offer(const TallyName *name, const Era *era, int64 cost)
{
	Bucket *bucket = lock_key(name->rule, name->key_hash, LW_EXCLUSIVE);
	Slot *slot = find_slot(bucket, name);

	if (slot != NULL)
		slot->cost = cost;
	unlock_bucket(bucket, slot != NULL || create_slot(bucket, name, era));
}

/* One that has run out of stretches gets more, however few the scan has left.  Returns false if the area is full. */
static bool
put_tally(Slot *slot, const Tally *tally)
{
	int needed = slot->count == slot->allocated ? Max(tally->count, slot->count) : tally->count;
	int wanted = (int) Min(pg_nextpower2_32(2 * needed), MAX_STRETCHES);

	if (wanted > slot->allocated)
	{
		dsa_pointer wider = dsa_allocate_extended(store->area, wanted * sizeof(Stretch), DSA_ALLOC_NO_OOM);

		if (!DsaPointerIsValid(wider))
			return false;
		dsa_free(store->area, slot->stretches);
		slot->stretches = wider;
		slot->allocated = wanted;
	}
	Assert(tally->count <= slot->allocated);
	memcpy(tally_in(slot).stretches, tally->stretches, tally->count * sizeof(Stretch));
	slot->count = tally->count;
	return true;
}

/* The scan may have missed any row that was debited while it ran, so all of those are added to what it saw. */
static bool
refill_slot(Slot *slot, const Era *era, const TallyCopy *before, TallyCopy fresh, Span span)
{
	Tally old = tally_in(slot);
	Tally both;

	if (slot->era.removals != era->removals || slot->lapses <= GetCurrentTimestamp())
	{
		tally_forget_least(&old);
		slot->lapses = INSTANT_MAX;
	}
	tally_debit(&fresh.tally, span, (Amount) Min(slot->taken - before->taken, (Taken) LOAD_UNKNOWN));
	both = tally_overlay(&pg_allocator, &old, &fresh.tally, span);
	if (!put_tally(slot, &both))
		return false;
	slot->era.removals = era->removals;
	slot->lapses = Min(slot->lapses, fresh.lapses);
	slot->cost = fresh.cost;
	slot->margin = fresh.margin;
	return true;
}

void
store_refill(const TallyName *name, const Era *era, const TallyCopy *before, TallyCopy fresh, Span span)
{
	Bucket *bucket = lock_key(name->rule, name->key_hash, LW_EXCLUSIVE);
	Slot *slot = find_slot(bucket, name);

	unlock_bucket(bucket, slot == NULL || slot->birth != before->birth || refill_slot(slot, era, before, fresh, span));
}
