/*
 * refusal.c
 *	  Telling the writer why a change was refused.
 *
 * As with a unique index, the figures are left out for a user who could not
 * have read them, and bookings are named only to those who can see them.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "algo/gpu/unpinned.h"
#include "algo/timeline/budget.h"
#include "algo/timeline/excess.h"
#include "guard/booking/booking.h"
#include "guard/change/wording.h"
#include "guard/check/check.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/gauges.h"

#define MAX_BOOKINGS_NAMED 10

typedef struct Refusal
{
	const Change *change;
	const KeyCheck *check;
	const KeyTimeline *kt;
	const Timeline *timeline;
	const Finding *finding;
	const Gauge *gauge; /* if it is over a quota that the writer may know of */
	ReadView view;
	StringInfoData detail;
	const char *hint;
} Refusal;

/* Its timeline then has no other loads, and more may be used than its finding says. */
static bool
is_tallied(const Refusal *refusal)
{
	return refusal->kt->only_unwritten;
}

static const char *
name_of(const Refusal *refusal)
{
	if (refusal->gauge != NULL)
		return gauge_in_words(refusal->gauge);
	return word_dimension(refusal->check->rule, refusal->timeline->dimensions, refusal->finding->dimension);
}

static bool
is_pin(const Refusal *refusal)
{
	return dimension_class(refusal->timeline->dimensions, refusal->finding->dimension) == CLASS_PIN;
}

static const char *
figure(const Refusal *refusal, Amount amount)
{
	return word_amount(refusal->timeline->dimensions, refusal->finding->dimension, amount);
}

/* As it was read, a booking may hold more of a GPU's memory than its row says. */
static Amount
amount_charged(const Refusal *refusal, const Entry *own)
{
	const Timeline *timeline = refusal->timeline;

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
		if (entry->role == ROLE_LOAD && entry->row_state == ROW_OWN_INSERT && entry->id == own->id)
			return entry_amount(timeline, entry, refusal->finding->dimension, 0);
	return 0;
}

static void
add_if_added(const TableDesc *desc, const RowVersion *version, void *kt)
{
	if (version->row_state == ROW_OWN_INSERT)
		desc->add_row(desc, version, kt);
}

/* Of an owner, all of a command's rows ask together, as replicas do. */
static Amount
amount_asked_of_quota(const Refusal *refusal)
{
	const KeyCheck *check = refusal->check;
	const Finding *finding = refusal->finding;
	ReadView view = view_of_own_changes(refusal->change->command);
	KeyTimeline own = key_timeline_copy(refusal->kt);
	Selection selection = {.key = check->key, .key_count = 1, .span = finding->span};

	own.view = &view;
	own.timeline.entry_count = 0;
	ledger_of(&own)->meter = meter_create(check->rule->instances, NULL);
	if (is_tallied(refusal))
		key_timeline_add_unwritten(&own);
	else
		scan_table(check->desc, &selection, &view, add_if_added, &own);
	if (finding->is_budget)
		return usage_in_hours(spending_during(&own.timeline, finding->span, finding->dimension).settled);
	return headroom_during(&own.timeline, finding->span, ASSUME_SETTLED).extremes[finding->dimension].used;
}

static Amount
amount_asked(const Refusal *refusal)
{
	const Entry *entry = key_check_new_entry(refusal->check);
	Amount amount = entry_amount(&refusal->check->versions, entry, refusal->finding->dimension, 0);

	if (refusal->check->rule->kind == RULE_QUOTA)
		return amount_asked_of_quota(refusal);
	return is_pin(refusal) ? amount_max(amount, amount_charged(refusal, entry)) : amount;
}

/* The most of the dimension that one block, other than the row itself, holds where the row was refused. */
static Amount
largest_block(const Refusal *refusal)
{
	const Timeline *timeline = refusal->timeline;
	Amount largest = 0;

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
		if (entry->is_block && (entry->row_state == ROW_COMMITTED || entry->row_state == ROW_OWN_INSERT) &&
			entry->id != key_check_new_entry(refusal->check)->id && span_overlaps(entry->span, refusal->finding->span))
			largest = amount_max(largest, entry_amount(timeline, entry, refusal->finding->dimension, 0));
	return largest;
}

static const char *
occupancy_in_words(const Refusal *refusal, Amount asked)
{
	if (key_check_new_entry(refusal->check)->is_block)
		return "the instance has bookings.";
	if (largest_block(refusal) > (asked == OCCUPANCY_WHOLE ? 0 : OCCUPANCY_PART))
		return "the instance is blocked for maintenance.";
	return asked == OCCUPANCY_WHOLE ? "the instance has other bookings, and an exclusive booking needs all of it."
									: "an exclusive booking has the whole instance.";
}

/* The chooser names a device that does not exist when too few would do. */
static void
describe_missing_device(Refusal *refusal)
{
	Booking booking = booking_from_slot(builtin_rules(), refusal->change->new_row);

	if (!pin_is_of_gpu(name_of(refusal)) || booking.models.count == 0)
	{
		appendStringInfo(
			&refusal->detail, "the booking needs %s, and the instance has no such healthy device.", name_of(refusal));
		return;
	}
	appendStringInfoString(&refusal->detail, "the instance has too few healthy cards of model ");
	for (int i = 0; i < booking.models.count; i++)
		appendStringInfo(&refusal->detail, "%s\"%s\"", i > 0 ? " or " : "", booking.models.names[i]);
	appendStringInfoChar(&refusal->detail, '.');
}

static void
describe_shortage(Refusal *refusal)
{
	const Finding *finding = refusal->finding;
	Amount asked = amount_asked(refusal);
	Amount free = amount_max(finding->capacity - amount_max(finding->used - asked, 0), 0);

	if (refusal->gauge != NULL && breach_in_words(refusal->gauge) != NULL)
		appendStringInfo(&refusal->detail, "%s.", breach_in_words(refusal->gauge));
	else if (finding->dimension == DIMENSION_OCCUPANCY)
		appendStringInfoString(&refusal->detail, occupancy_in_words(refusal, asked));
	else if (is_pin(refusal) && finding->capacity == 0)
		describe_missing_device(refusal);
	else if (refusal->check->rule->kind == RULE_INSTANCE && finding->capacity == 0)
		appendStringInfo(&refusal->detail,
						 "%s has 0 of 0 free; %s %s asked. The instance has no %s then.",
						 name_of(refusal),
						 figure(refusal, asked),
						 asked == AMOUNT_ONE ? "was" : "were",
						 name_of(refusal));
	else if (finding->is_budget && asked >= AMOUNT_UNLIMITED)
		appendStringInfo(&refusal->detail,
						 "%s has a budget of %s hours, and the booking has no end.",
						 name_of(refusal),
						 figure(refusal, finding->capacity));
	else
		appendStringInfo(&refusal->detail,
						 "%s has %s%s of %s %s; %s %s asked.",
						 name_of(refusal),
						 is_tallied(refusal) && free > 0 ? "at most " : "",
						 figure(refusal, free),
						 figure(refusal, finding->capacity),
						 finding->is_budget ? "hours left" : "free",
						 figure(refusal, asked),
						 asked == AMOUNT_ONE ? "was" : "were");
}

/* "own" is the row that is being written, or NULL. */
static void
name_holders(Refusal *refusal, Span span, const Entry *own)
{
	int64 *ids;
	int found = excess_holders(refusal->timeline, span, refusal->finding->dimension, &ids);
	int count = 0;

	for (int i = 0; i < found; i++)
		if (own == NULL || ids[i] != own->id)
			ids[count++] = ids[i];
	count = keep_visible_bookings(builtin_rules(), ids, count);
	for (int i = 0; i < Min(count, MAX_BOOKINGS_NAMED); i++)
		appendStringInfo(&refusal->detail,
						 "%s" INT64_FORMAT,
						 i > 0		  ? ", "
						 : count == 1 ? " In the way is booking "
									  : " In the way are bookings ",
						 ids[i]);
	if (count > MAX_BOOKINGS_NAMED)
		appendStringInfo(&refusal->detail, " and %d more", count - MAX_BOOKINGS_NAMED);
	if (count > 0)
		appendStringInfoChar(&refusal->detail, '.');
}

static void
describe_lowering(Refusal *refusal)
{
	if (refusal->gauge != NULL && breach_in_words(refusal->gauge) != NULL)
		appendStringInfo(&refusal->detail, "%s.", breach_in_words(refusal->gauge));
	else
		appendStringInfo(&refusal->detail,
						 "%s would have %s%s, with %s booked.",
						 name_of(refusal),
						 figure(refusal, refusal->finding->capacity),
						 refusal->finding->is_budget ? " hours" : "",
						 figure(refusal, refusal->finding->used));
	if (refusal->check->rule->kind != RULE_TABLE)
		name_holders(refusal, refusal->finding->span, NULL);
}

/* What one row of a table asks is spread over any number of the view's rows. */
static void
describe_derived(Refusal *refusal)
{
	appendStringInfo(&refusal->detail,
					 "%s has %s, and %s%s would be booked.",
					 name_of(refusal),
					 figure(refusal, refusal->finding->capacity),
					 is_tallied(refusal) ? "at least " : "",
					 figure(refusal, refusal->finding->used));
}

static void
describe_unpinned(Refusal *refusal)
{
	appendStringInfoString(&refusal->detail, "the cards have no room for the bookings that are pinned to none.");
	name_holders(refusal,
				 refusal->finding->span,
				 refusal->check->desc == refusal->check->rule->loads ? key_check_new_entry(refusal->check) : NULL);
	refusal->hint = refusal->check->desc == refusal->check->rule->devices
						? "Move or cancel the bookings first, and add all of an instance's cards in one statement."
						: "Ask for less, or for another window.";
}

typedef struct ClosedEnd
{
	Instant end;
	bool found;
} ClosedEnd;

static void
note_closed_end(const TableDesc *desc, const RowVersion *version, void *state)
{
	ClosedEnd *closed = state;

	if (!version->toasted_in_flight && version->span.end == closed->end)
		closed->found |= desc->window.end == NO_COLUMN ? range_has_closed_end(version->values[desc->window.start])
													   : desc->window.closed_end;
}

/* Is the whole clash the one instant that a window has by being closed at its end? */
static bool
is_caused_by_closed_end(const Refusal *refusal)
{
	const Rule *rule = refusal->check->rule;
	Span span = refusal->finding->span;
	Selection selection = {.key = refusal->check->key, .key_count = rule_key(rule)->count, .span = span};
	ClosedEnd closed = {span.end, false};

	if (span.start + 1 == span.end)
		scan_table(rule->loads, &selection, &refusal->view, note_closed_end, &closed);
	return closed.found;
}

/* Is it an update of a booking that is under way, or its elapsed part, and so cannot be put off? */
static bool
has_begun(const Refusal *refusal)
{
	Booking old;

	if (refusal->check->rule->kind == RULE_TABLE)
		return false;
	if (refusal->change->old_row == NULL)
		return history_is_written_back(key_check_new_entry(refusal->check)->span);
	old = booking_from_slot(builtin_rules(), refusal->change->old_row);
	return old.state == STATE_CONFIRMED && old.span.start < history_end();
}

static void
advise(Refusal *refusal)
{
	const KeyCheck *check = refusal->check;
	const Entry *own = key_check_new_entry(check);

	if (own->is_block)
	{
		name_holders(refusal, check->growth.hull, own);
		refusal->hint = "Move or cancel the bookings first, or call resched.block() with force => true.";
	}
	else if (has_begun(refusal))
	{
		name_holders(refusal, refusal->finding->span, own);
		refusal->hint =
			"It has begun, so it keeps its start and its devices.  Ask for less, or move what is in the way.";
	}
	else if (is_tallied(refusal))
		refusal->hint = hint_to_search(check->rule);
	else
		refusal->hint = hint_of_opening(refusal->change, check, &refusal->view, is_pin(refusal));
}

static void
explain(Refusal *refusal)
{
	const KeyCheck *check = refusal->check;

	appendStringInfoString(&refusal->detail, word_place(check->rule, check->key, refusal->finding->span));
	if (dimension_is_unpinned(refusal->timeline->dimensions, refusal->finding->dimension))
	{
		describe_unpinned(refusal);
		return;
	}
	if (check->desc != check->rule->loads || check->desc->derived != NULL)
	{
		(check->desc != check->rule->loads ? describe_lowering : describe_derived)(refusal);
		return;
	}
	describe_shortage(refusal);
	if (refusal->finding->dimension != DIMENSION_OCCUPANCY && largest_block(refusal) > 0)
		appendStringInfoString(&refusal->detail, " Maintenance takes some of it.");
	if (is_caused_by_closed_end(refusal))
		appendStringInfoString(
			&refusal->detail,
			" A window with a closed end includes that end; a half-open one, [start, end), does not.");
	advise(refusal);
}

/* The message names the account, which need not be the owner that was written, nor have a row of its own. */
static void
name_source(Refusal *refusal)
{
	const Finding *finding = refusal->finding;
	const Bound *bound = ledger_bound(ledger_of(refusal->kt), finding->dimension, finding->span, finding->is_budget);
	const Datum *key = refusal->check->key;

	if (bound != NULL && source_in_words(bound) != NULL)
		appendStringInfo(&refusal->detail, " This quota is %s.", source_in_words(bound));
	if (!key_equal(rule_key(refusal->check->rule), key, &refusal->gauge->account->owner->name))
		appendStringInfo(&refusal->detail, " It counts owner \"%s\" too.", TextDatumGetCString(*key));
}

static char *
message_of(const Change *change, const KeyCheck *check, const Gauge *gauge)
{
	const char *table =
		get_rel_name(check->desc->derived != NULL ? RelationGetRelid(change->table) : check->desc->relid);
	char *key = key_to_cstring(rule_key(check->rule), gauge != NULL ? &gauge->account->owner->name : check->key);
	const char *bound = check->rule->kind == RULE_INSTANCE ? "capacity of instance" : "quota of owner";

	if (check->rule->kind == RULE_TABLE && check->desc == check->rule->loads)
		return psprintf("row of table \"%s\" exceeds capacity constraint \"%s\"", table, check->rule->name);
	if (check->rule->kind == RULE_TABLE)
		return psprintf(
			"limit in table \"%s\" would fall below what is booked under constraint \"%s\"", table, check->rule->name);
	if (check->desc == check->rule->loads)
		return psprintf("booking exceeds the %s \"%s\"", bound, key);
	return psprintf("%s \"%s\" would fall below what is booked", bound, key);
}

static const char *
plain_hint(const KeyCheck *check)
{
	if (check->desc == check->rule->loads)
		return "Ask for less, or for another window.";
	if (check->find_growth != NULL)
		return "What is pinned to the device would count again.  Move or cancel it, or raise the capacity first.";
	if (check->desc == check->rule->devices)
		return "Move or cancel the bookings first, or mark the device unhealthy.";
	if (check->rule->kind == RULE_INSTANCE)
		return "Move or cancel the bookings first, or call resched.set_capacity() with force => true.";
	if (check->rule->kind == RULE_TABLE)
		return "Move or cancel the bookings first.";
	if (check->desc == check->rule->owners)
		return "Move or cancel the bookings first, or have an admin run the statement in resched.force().";
	return "Move or cancel the bookings first, let the change start after them, or run it in resched.force().";
}

void
refuse_change(const Change *change, const KeyCheck *check, const KeyTimeline *kt, const Finding *finding)
{
	Refusal refusal = {change, check, kt, &kt->timeline, finding, NULL, view_begin_in_flight(), {0}, plain_hint(check)};

	initStringInfo(&refusal.detail);
	if (may_see_figures(check->rule, &refusal.view, check->key))
	{
		refusal.gauge = check->rule->kind == RULE_QUOTA ? ledger_gauge(ledger_of(kt), finding->dimension) : NULL;
		explain(&refusal);
	}
	if (refusal.gauge != NULL)
		name_source(&refusal);
	view_end(&refusal.view);
	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			errmsg("%s", message_of(change, check, refusal.gauge)),
			refusal.detail.len > 0 ? errdetail("%s", refusal.detail.data) : 0,
			errhint("%s", refusal.hint),
			errtableconstraint(change->table, check->rule->name));
}
