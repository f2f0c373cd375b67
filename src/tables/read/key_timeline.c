/*
 * key_timeline.c
 *	  The timeline of one key under one rule, read from the tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "utils/memutils.h"

#include "algo/gpu/memory.h"
#include "algo/gpu/unpinned.h"
#include "algo/timeline/failures.h"
#include "tables/read/key_timeline.h"
#include "util/palloc_allocator.h"

/* The constant one, and a row of capacity. */
#define USUAL_BOUNDS 2

/* Only what is used of it is ever touched. */
#define FLEET_BLOCK_SIZE ((Size) 16 * 1024 * 1024)

typedef struct Unsettled
{
	Oid relid;
	int64 position;
	int64 successor;
	TransactionId xmin;
	TransactionId xmax;
	int entry;
	const struct Unsettled *next; /* its successor, if that was read */
	bool is_successor;
} Unsettled;

Account *
account_create(const Rule *rule, const Reading *reading, Dimensions *dimensions, const Datum *key)
{
	Account *account = palloc(sizeof(Account));

	*account = (Account){.rule = rule,
						 .reading = reading,
						 .key = key,
						 .timeline = timeline_empty(&server_env, dimensions, rule->bounding)};
	return account;
}

Account
account_copy(const Account *account)
{
	Account copy = *account;

	copy.timeline = timeline_copy(&account->timeline);
	return copy;
}

static void
note_unsettled(Account *account, const Version *version)
{
	account->unsettled = env_reserve(
		&server_env, account->unsettled, account->unsettled_count, &account->unsettled_room, sizeof(Unsettled));
	account->unsettled[account->unsettled_count++] = (Unsettled){version->relid,
																 position_of(&version->tid),
																 position_of(&version->successor),
																 version->xmin,
																 version->xmax,
																 account->timeline.entry_count,
																 NULL,
																 false};
}

Entry *
account_add_unmerged(Account *account, const Version *version, Role role, Span span)
{
	Entry *entry = timeline_add(&account->timeline, role, version->standing, span);

	entry->writer = version->writer;
	return entry;
}

Entry *
account_add_entry(Account *account, const Version *version, Role role)
{
	if (role == ROLE_LOAD && version->standing == STANDING_MAYBE)
		note_unsettled(account, version);
	return account_add_unmerged(account, version, role, version->span);
}

bool
account_can_read(Account *account, const Source *source, const Version *version, int column)
{
	if (!version->fragile || version_can_read(source, version, column))
		return true;
	account->opaque_writer = version->writer;
	return false;
}

static int
compare_unsettled(const void *a, const void *b)
{
	const Unsettled *one = a;
	const Unsettled *other = b;

	if (one->relid != other->relid)
		return one->relid < other->relid ? -1 : 1;
	return (one->position > other->position) - (one->position < other->position);
}

static void
link_successors(Unsettled *versions, int count)
{
	qsort(versions, count, sizeof(Unsettled), compare_unsettled);
	for (Unsettled *old = versions; old < versions + count; old++)
	{
		Unsettled wanted = {.relid = old->relid, .position = old->successor};
		Unsettled *new = bsearch(&wanted, versions, count, sizeof(Unsettled), compare_unsettled);

		if (new != NULL &&new != old && !new->is_successor && TransactionIdEquals(new->xmin, old->xmax))
		{
			old->next = new;
			new->is_successor = true;
		}
	}
}

/* Only one version of a row can survive, so together they count as the largest. */
static void
merge_versions(Account *account)
{
	int count = account->unsettled_count;
	int *entries;

	account->unsettled_count = 0;
	if (count < 2)
		return;
	link_successors(account->unsettled, count);
	entries = palloc(count * sizeof(int));
	for (const Unsettled *first = account->unsettled; first < account->unsettled + count; first++)
	{
		int length = 0;

		if (first->is_successor || first->next == NULL)
			continue;
		for (const Unsettled *version = first; version != NULL; version = version->next)
			entries[length++] = version->entry;
		timeline_take_largest(&account->timeline, entries, length);
	}
}

static void
charge_memory(Account *account)
{
	if (account->holds_cards && account->devices.cards.count > 0)
		account->raised_memory |= timeline_charge_memory(&account->timeline, &account->devices.cards);
}

static inline void
post_version(const Source *source, const Version *version, Account *account)
{
	if (version->opaque)
		account->opaque_writer = version->writer;
	else
		source->post(source, version, account);
}

static void
post_versions(const Source *source, const Version *const *versions, int count, void *account)
{
	for (int i = 0; i < count; i++)
		post_version(source, versions[i], account);
}

static Span
span_of_bounds(const Source *bounds, const Reading *reading, Span span)
{
	return reading->supply_ahead && bounds->supplies ? (Span){span.start, INSTANT_MAX} : span;
}

/* What bounds every key alike. */
static void
add_constant_bounds(Account *account)
{
	if (account->rule->kind == RULE_INSTANCE)
	{
		timeline_add(&account->timeline, ROLE_SUPPLY, STANDING_SURE, SPAN_ALWAYS);
		timeline_hold(&account->timeline, DIMENSION_OCCUPANCY, OCCUPANCY_WHOLE);
	}
	else if (account->rule->bounds == NULL)
	{
		timeline_add(&account->timeline, ROLE_CLOSED_LIMIT, STANDING_SURE, SPAN_ALWAYS);
		timeline_hold_all(&account->timeline, CLASS_AMOUNT, account->rule->constant);
	}
}

static void
expect_versions(int rows, void *state)
{
	timeline_expect(&((Account *) state)->timeline, rows);
}

static void
read_source(Account *account, const Source *source, Span span)
{
	Selection selection = {account->key, rule_key(account->rule)->count, span, expect_versions};

	scan_source_pages(source, &selection, account->reading, post_versions, account);
}

void
account_read_devices(Account *account)
{
	const Rule *rule = account->rule;
	Datum key[2] = {account->key[0], devices_kind_of_cards()};
	Selection selection = {key, 1, SPAN_ALWAYS, NULL};

	if (rule->devices == NULL)
		return;
	scan_source_pages(rule->failed_devices, &selection, account->reading, post_versions, account);
	if (account_pins(account) == PINS_NONE)
		return;
	selection.key_count = account_pins(account) == PINS_OF_CARDS ? 2 : 1;
	selection.expect = expect_versions;
	scan_source_pages(rule->devices, &selection, account->reading, post_versions, account);
	devices_finish(&account->devices);
	if (account->devices.failures != NULL)
		timeline_subtract_failures(&account->timeline, account->devices.failures);
}

/* Budgets need all the load in their windows, and where nothing limits load it need not be read. */
static Span
span_of_loads(const Timeline *timeline, Span span)
{
	Span needed = SPAN_NEVER;

	if (timeline->bounding == BOUNDED_BY_SUPPLY)
		return span;
	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		needed = span_hull(needed, entry->role == ROLE_BUDGET ? entry->span : span_intersect(entry->span, span));
	}
	return needed;
}

void
account_read_bounds(Account *account, Span span)
{
	add_constant_bounds(account);
	if (account->rule->bounds != NULL)
		read_source(account, account->rule->bounds, span_of_bounds(account->rule->bounds, account->reading, span));
}

static void
read_bounds_and_loads(Account *account, Span span)
{
	account_read_bounds(account, span);
	if (!account->reading->unlimited_loads)
		span = span_of_loads(&account->timeline, span);
	if (span_is_empty(span))
		return;
	read_source(account, account->rule->loads, span);
	for (int i = 0; i < account->unwritten_count; i++)
		post_version(account->rule->loads, &account->unwritten[i], account);
}

static bool
has_unpinned(const Account *account)
{
	return account->may_be_unpinned && account->devices.cards.count > 0;
}

/* An unpinned load keeps its cards for its whole window, so all of that bears on where it is placed. */
static Span
span_with_unpinned(const Account *account, Span span)
{
	if (!has_unpinned(account) || account->reading->shows_unpinned)
		return span;
	return span_hull(span, unpinned_hull(&account->timeline, &account->devices.cards, account->reading->clock));
}

static void
count_unpinned(Account *account)
{
	if (account->reading->shows_unpinned)
	{
		unpinned_show(&account->timeline, &account->devices.cards, account->reading->clock);
		return;
	}
	account->lacks_cards = !unpinned_place(&account->timeline, &account->devices.cards, account->reading->clock);
	if (!account->lacks_cards)
		(void) timeline_charge_memory(&account->timeline, &account->devices.cards);

	/* They were placed for the worst outlook, and may fit once it is known how things turn out. */
	if (account->lacks_cards && account->opaque_writer == NO_WRITER)
		account->opaque_writer = account_any_writer(account);
}

void
account_finish_loads(Account *account)
{
	charge_memory(account);
	if (has_unpinned(account))
		count_unpinned(account);
	if (account->timeline.failures != NULL)
		timeline_discount_failed_loads(&account->timeline);
	merge_versions(account);
}

void
account_read_span(Account *account, Span span)
{
	int entry_count = account->timeline.entry_count;
	int holding_count = account->timeline.holding_count;
	Span read;

	do
	{
		read = span;
		account->timeline.entry_count = entry_count;
		account->timeline.holding_count = holding_count;
		account->unsettled_count = 0;
		read_bounds_and_loads(account, read);
		span = span_with_unpinned(account, read);
	} while (!span_contains(read, span));
	account_finish_loads(account);
}

Account *
account_read(const Rule *rule, const Reading *reading, Dimensions *dimensions, const Datum *key, Span span)
{
	Account *account = account_create(rule, reading, dimensions, key);

	account_read_devices(account);
	account_read_span(account, span);
	return account;
}

Writer
account_any_writer(const Account *account)
{
	for (int i = 0; i < account->timeline.entry_count; i++)
		if (account->timeline.entries[i].writer != NO_WRITER)
			return account->timeline.entries[i].writer;
	return NO_WRITER;
}

Accounts
accounts_create(const Rule *rule, const Reading *reading, Dimensions *dimensions, int expected)
{
	return (Accounts){rule, reading, dimensions, key_map_create(rule_key(rule), expected), NIL, 0, 0};
}

Account *
accounts_add(Accounts *accounts, const Datum *key)
{
	Account *account = account_create(accounts->rule, accounts->reading, accounts->dimensions, key);

	key_map_put(accounts->by_key, key, account);
	accounts->list = lappend(accounts->list, account);
	return account;
}

/* NULL if its key is not wanted. */
static inline Account *
account_of(Accounts *accounts, const Source *source, const Version *version)
{
	Account *account = key_map_find(accounts->by_key, version->values);

	if (account == NULL && accounts->parts > 0 && source == accounts->rule->loads &&
		murmurhash32(key_hash(&source->key, version->values)) % accounts->parts == accounts->part)
		return accounts_add(accounts, key_copy(rule_key(accounts->rule), version->values));
	return account;
}

static void
post_to_all(const Accounts *accounts, const Source *source, const Version *version)
{
	ListCell *cell;

	foreach (cell, accounts->list)
		post_version(source, version, lfirst(cell));
}

/* A large fleet's accounts are not in the processor's cache.  In three passes, the misses of a page overlap. */
static void
post_to_accounts(const Source *source, const Version *const *versions, int count, void *state)
{
	Account *targets[MaxHeapTuplesPerPage];

	for (int i = 0; i < count; i++)
		targets[i] = versions[i]->opaque ? NULL : account_of(state, source, versions[i]);
	for (int i = 0; i < count; i++)
		if (targets[i] != NULL)
			timeline_prefetch(&targets[i]->timeline);
	for (int i = 0; i < count; i++)
	{
		if (versions[i]->opaque)
			post_to_all(state, source, versions[i]);
		else if (targets[i] != NULL)
			post_version(source, versions[i], targets[i]);
	}
}

/*
 * Reading a fleet is bound by how much memory it touches, so this does not round sizes up to a power of two.  One
 * large block is also what malloc keeps for the next call, where it would return several to the kernel.
 */
static MemoryContext
tight_context(void)
{
#if PG_VERSION_NUM >= 150000
	return GenerationContextCreate(CurrentMemoryContext, "resched accounts", 0, FLEET_BLOCK_SIZE, FLEET_BLOCK_SIZE);
#else
	return GenerationContextCreate(CurrentMemoryContext, "resched accounts", FLEET_BLOCK_SIZE);
#endif
}

/* Left to grow in step with each other, the timelines would leave as much memory behind as they keep. */
static void
expect_loads(int rows, void *state)
{
	const Accounts *accounts = state;
	MemoryContext caller = MemoryContextSwitchTo(tight_context());
	ListCell *cell;

	foreach (cell, accounts->list)
		timeline_expect(&((Account *) lfirst(cell))->timeline, rows / list_length(accounts->list) + USUAL_BOUNDS);
	MemoryContextSwitchTo(caller);
}

/* The few that need more than the fleet's scans have read are read again by themselves. */
static void
finish_account(Account *account, Span span)
{
	add_constant_bounds(account);
	devices_finish(&account->devices);
	if (account->devices.failures == NULL && span_contains(span, span_with_unpinned(account, span)))
		account_finish_loads(account);
	else
		*account = *account_read(account->rule, account->reading, account->timeline.dimensions, account->key, span);
}

void
accounts_read(Accounts *accounts, Span span)
{
	const Rule *rule = accounts->rule;
	Selection selection = {.span = span};
	ListCell *cell;

	scan_source_pages(rule->loads,
					  &(Selection){.span = span, .expect = accounts->parts == 0 ? expect_loads : NULL},
					  accounts->reading,
					  post_to_accounts,
					  accounts);
	if (rule->devices != NULL && accounts->reading->pins != PINS_NONE)
		scan_source_pages(rule->devices, &selection, accounts->reading, post_to_accounts, accounts);
	if (rule->devices != NULL)
		scan_source_pages(rule->failed_devices, &selection, accounts->reading, post_to_accounts, accounts);
	if (rule->bounds != NULL)
		scan_source_pages(rule->bounds,
						  &(Selection){.span = span_of_bounds(rule->bounds, accounts->reading, span)},
						  accounts->reading,
						  post_to_accounts,
						  accounts);
	foreach (cell, accounts->list)
		finish_account(lfirst(cell), span);
}

void
accounts_read_all(Accounts *accounts, Span span, uint32 part, uint32 parts)
{
	accounts->part = part;
	accounts->parts = parts;
	accounts_read(accounts, span);
}
