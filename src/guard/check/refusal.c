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
#include "guard/booking/authorize.h"
#include "guard/change/wording.h"
#include "guard/check/hint.h"
#include "guard/check/refusal.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/booking_row.h"

#define MAX_BOOKINGS_NAMED 10

typedef struct Refusal
{
	const Change *change;
	const Subject *subject;
	const Timeline *timeline;
	const Finding *finding;
	Reading reading;
	StringInfoData detail;
	const char *hint;
} Refusal;

static const char *
name_of(const Refusal *refusal)
{
	return word_dimension(refusal->subject->rule, refusal->timeline->dimensions, refusal->finding->dimension);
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

/* As it was read, a booking may hold more of a card's memory than its row says. */
static Amount
amount_charged(const Refusal *refusal, const Entry *own)
{
	const Timeline *timeline = refusal->timeline;

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
		if (entry->role == ROLE_LOAD && entry->standing == STANDING_ADDED && entry->id == own->id)
			return entry_amount(timeline, entry, refusal->finding->dimension, 0);
	return 0;
}

static void
post_if_added(const Source *source, const Version *version, void *account)
{
	if (version->standing == STANDING_ADDED)
		source->post(source, version, account);
}

/* Of an owner, all of a command's rows ask together, as replicas do. */
static Amount
amount_asked_of_quota(const Refusal *refusal)
{
	const Subject *subject = refusal->subject;
	const Finding *finding = refusal->finding;
	Reading reading = reading_of_own_changes(refusal->change->command);
	Account *account = account_create(subject->rule, &reading, refusal->timeline->dimensions, subject->key);
	Selection selection = {.key = subject->key, .key_count = 1, .span = finding->span};

	scan_source(subject->source, &selection, &reading, post_if_added, account);
	if (finding->is_budget)
		return usage_in_hours(spending_during(&account->timeline, finding->span, finding->dimension).settled);
	return room_during(&account->timeline, finding->span, OUTLOOK_SETTLED).extremes[finding->dimension].used;
}

static Amount
amount_asked(const Refusal *refusal)
{
	const Entry *entry = subject_new_entry(refusal->subject);
	Amount amount = entry_amount(&refusal->subject->versions, entry, refusal->finding->dimension, 0);

	if (refusal->subject->rule->kind == RULE_QUOTA)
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
		if (entry->is_block && (entry->standing == STANDING_SURE || entry->standing == STANDING_ADDED) &&
			entry->id != subject_new_entry(refusal->subject)->id && span_overlaps(entry->span, refusal->finding->span))
			largest = amount_max(largest, entry_amount(timeline, entry, refusal->finding->dimension, 0));
	return largest;
}

static const char *
occupancy_in_words(const Refusal *refusal, Amount asked)
{
	if (subject_new_entry(refusal->subject)->is_block)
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

	if (name_of(refusal)[0] != 'g' || booking.models.count == 0)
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

	if (finding->dimension == DIMENSION_OCCUPANCY)
		appendStringInfoString(&refusal->detail, occupancy_in_words(refusal, asked));
	else if (is_pin(refusal) && finding->capacity == 0)
		describe_missing_device(refusal);
	else if (refusal->subject->rule->kind == RULE_INSTANCE && finding->capacity == 0)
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
						 "%s has %s of %s %s; %s %s asked.",
						 name_of(refusal),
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
	appendStringInfo(&refusal->detail,
					 "%s would have %s%s, with %s booked.",
					 name_of(refusal),
					 figure(refusal, refusal->finding->capacity),
					 refusal->finding->is_budget ? " hours" : "",
					 figure(refusal, refusal->finding->used));
	if (refusal->subject->rule->kind != RULE_TABLE)
		name_holders(refusal, refusal->finding->span, NULL);
}

static void
describe_unpinned(Refusal *refusal)
{
	appendStringInfoString(&refusal->detail, "the cards have no room for the bookings that are pinned to none.");
	name_holders(refusal, refusal->finding->span, NULL);
	refusal->hint = refusal->subject->source == refusal->subject->rule->devices
						? "Move or cancel the bookings first, and add all of an instance's cards in one statement."
						: "Ask for less, or for another window.";
}

typedef struct ClosedEnd
{
	Instant end;
	bool found;
} ClosedEnd;

static void
note_closed_end(const Source *source, const Version *version, void *state)
{
	ClosedEnd *closed = state;

	if (!version->opaque && version->span.end == closed->end)
		closed->found |= source->window.end == NO_COLUMN ? range_has_closed_end(version->values[source->window.start])
														 : source->window.closed_end;
}

/* Is the whole clash the one instant that a window has by being closed at its end? */
static bool
is_caused_by_closed_end(const Refusal *refusal)
{
	const Rule *rule = refusal->subject->rule;
	Span span = refusal->finding->span;
	Selection selection = {.key = refusal->subject->key, .key_count = rule_key(rule)->count, .span = span};
	ClosedEnd closed = {span.end, false};

	if (span.start + 1 == span.end)
		scan_source(rule->loads, &selection, &refusal->reading, note_closed_end, &closed);
	return closed.found;
}

/* Is it an update of a booking that is under way, or its elapsed part, and so cannot be put off? */
static bool
has_begun(const Refusal *refusal)
{
	Booking old;

	if (refusal->subject->rule->kind == RULE_TABLE)
		return false;
	if (refusal->change->old_row == NULL)
		return history_is_written_back(subject_new_entry(refusal->subject)->span);
	old = booking_from_slot(builtin_rules(), refusal->change->old_row);
	return old.state == STATE_CONFIRMED && old.span.start < history_end();
}

static void
advise(Refusal *refusal)
{
	const Subject *subject = refusal->subject;
	const Entry *own = subject_new_entry(subject);

	if (own->is_block)
	{
		name_holders(refusal, subject->growth.hull, own);
		refusal->hint = "Move or cancel the bookings first, or call resched.block() with force => true.";
	}
	else if (has_begun(refusal))
	{
		name_holders(refusal, refusal->finding->span, own);
		refusal->hint =
			"It has begun, so it keeps its start and its devices.  Ask for less, or move what is in the way.";
	}
	else
		refusal->hint = hint_of_opening(refusal->change, subject, &refusal->reading, is_pin(refusal));
}

static void
explain(Refusal *refusal)
{
	const Subject *subject = refusal->subject;

	appendStringInfoString(&refusal->detail, word_place(subject->rule, subject->key, refusal->finding->span));
	if (dimension_is_unpinned(refusal->timeline->dimensions, refusal->finding->dimension))
	{
		describe_unpinned(refusal);
		return;
	}
	if (subject->source != subject->rule->loads)
	{
		describe_lowering(refusal);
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

static char *
message_of(const Subject *subject)
{
	char *key = key_to_cstring(rule_key(subject->rule), subject->key);
	const char *bound = subject->rule->kind == RULE_INSTANCE ? "capacity of instance" : "quota of owner";

	if (subject->rule->kind == RULE_TABLE && subject->source == subject->rule->loads)
		return psprintf("row of table \"%s\" exceeds capacity constraint \"%s\"",
						get_rel_name(subject->source->relid),
						subject->rule->name);
	if (subject->rule->kind == RULE_TABLE)
		return psprintf("limit in table \"%s\" would fall below what is booked under constraint \"%s\"",
						get_rel_name(subject->source->relid),
						subject->rule->name);
	if (subject->source == subject->rule->loads)
		return psprintf("booking exceeds the %s \"%s\"", bound, key);
	return psprintf("%s \"%s\" would fall below what is booked", bound, key);
}

static const char *
plain_hint(const Subject *subject)
{
	if (subject->source == subject->rule->loads)
		return "Ask for less, or for another window.";
	if (subject->recovery != RECOVERY_NONE)
		return "What is pinned to the device would count again.  Move or cancel it, or raise the capacity first.";
	if (subject->source == subject->rule->devices)
		return "Move or cancel the bookings first, or mark the device unhealthy.";
	if (subject->rule->kind == RULE_INSTANCE)
		return "Move or cancel the bookings first, or call resched.set_capacity() with force => true.";
	if (subject->rule->kind == RULE_TABLE)
		return "Move or cancel the bookings first.";
	return "Move or cancel the bookings first, or let the change start after them.";
}

void
refuse_change(const Change *change, const Subject *subject, const Timeline *timeline, const Finding *finding)
{
	Refusal refusal = {change, subject, timeline, finding, reading_begin_in_flight(), {0}, plain_hint(subject)};

	initStringInfo(&refusal.detail);
	if (may_see_figures(subject->rule, &refusal.reading, subject->key))
		explain(&refusal);
	reading_end(&refusal.reading);
	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			errmsg("%s", message_of(subject)),
			refusal.detail.len > 0 ? errdetail("%s", refusal.detail.data) : 0,
			errhint("%s", refusal.hint),
			errtableconstraint(change->table, subject->rule->name));
}
