/*
 * hint.c
 *	  Finding a later window for a row that was refused.
 *
 * A window is named only if the same row would be accepted there.
 */
#include "postgres.h"

#include "algo/gpu/repin.h"
#include "guard/booking/booking.h"
#include "guard/change/wording.h"
#include "guard/check/check.h"
#include "placement/earliest.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/user_rules.h"

/* The search gives up after this many rows, so that refusing stays cheap. */
#define HINT_ROW_LIMIT 2000

static bool
give_up(StartSearch *search)
{
	search->rows_left = -1;
	return false;
}

/* The search knows nothing of the writer's own pins, of CPUs, or of the stored request. */
static bool
would_accept_as(Completion completion, const Change *change, Booking booking, Span span, const ReadView *view)
{
	Rehearsal rehearsal = {.booking = booking, .counts_quotas = true};
	Booking old;

	rehearsal.booking.span = span;
	rehearsal.booking.has_demand &= !completion.chose_demand;
	if (change->old_row != NULL)
	{
		old = booking_from_slot(builtin_rules(), change->old_row);
		rehearsal.old = &old;
	}
	if (completion.chose_pins)
		rehearsal.booking.pins = rehearsal.old == NULL ? NO_RESOURCES : old.pins;
	return rehearse(&rehearsal, view);
}

/* If it is not known what the writer gave, the window must suit the booking either way. */
static bool
would_accept_booking(const Change *change, Booking booking, Span span, const ReadView *view)
{
	Completion completion;

	if (recall_completion(booking.id, &completion))
		return would_accept_as(completion, change, booking, span, view);
	return would_accept_as((Completion){false, false}, change, booking, span, view) &&
		   would_accept_as((Completion){true, booking.exclusive}, change, booking, span, view);
}

static bool
brought_pins(const KeyCheck *check)
{
	Completion completion;

	return recall_completion(key_check_new_entry(check)->id, &completion) && !completion.chose_pins;
}

static bool
opening_for_booking(const Change *change, ReadView *view, StartSearch *search, Span *found)
{
	const Builtin *builtin = builtin_rules();
	Booking booking = booking_from_slot(builtin, change->new_row);
	BookingSpec spec = {.demand = booking.demand,
						.exclusive = booking.exclusive,
						.models = booking.models,
						.gpus = pins_gpu_count(booking.pins),
						.owner = booking.owner,
						.preemptible = booking.preemptible,
						.held_until = booking.state == STATE_HELD ? booking.expiry : 0};
	FitCheck fit = fit_begin(view, &spec);

	if (!may_see_figures(&builtin->instances, view, &booking.instance))
		return give_up(search);

	/* A demand that we would not spread over GPUs came with its own pins. */
	if (fit.demand.gpu_status != GPUS_OK)
		fit.demand.gpus = (GpuRequest){0};
	fit.demand.gpu_status = GPUS_OK;
	if (!earliest_on_instance(&fit, booking.instance, search, found))
		return false;
	return found->start == search->within.start || would_accept_booking(change, booking, *found, view) ||
		   give_up(search);
}

static Duration
duration_of(Span span)
{
	Duration duration = {0};

	if (span.end == INSTANT_MAX || __builtin_sub_overflow(span.end, span.start, &duration.microseconds))
		duration.microseconds = PG_INT64_MAX;
	return duration;
}

/* Moves "delay" on to the least by which the row must be put off to fit under one of its table's constraints. */
static bool
delay_under_rule(const Change *change, const Rule *rule, const ReadView *view, StartSearch *search, int64 *delay)
{
	RowVersion row;
	const KeyCheck *check;
	const Entry *entry;
	Demand demand = {0};
	StartSearch own = *search;
	Span found;

	if (!change_version(change, rule->loads, ROW_OWN_INSERT, &row))
		return true;
	check = key_check_of_load(rule, &row, NULL);
	if (check->growth.count == 0)
		return true;
	if (!may_see_figures(rule, view, check->key) || row.span.start == INSTANT_MIN)
		return give_up(search);
	entry = key_check_new_entry(check);
	demand.holdings = palloc(entry->count * sizeof(Holding));
	for (int i = 0; i < entry->count; i++)
		if (entry_holdings(&check->versions, entry)[i].amount > 0)
			demand.holdings[demand.count++] = entry_holdings(&check->versions, entry)[i];

	own.duration = duration_of(row.span);
	own.within.start = instant_shift(row.span.start, *delay);
	if (!earliest_under_constraint(rule, view, check->key, &demand, check->versions.dimensions, &own, &found))
		return own.rows_left < 0 && give_up(search);
	search->rows_left = own.rows_left;
	*delay = found.start - row.span.start;
	return true;
}

/* A window that has a column in common with the refused one moves with it. */
static bool
moves_with(const Definition *one, const Definition *other)
{
	return one->starts == other->starts ||
		   (one->ends != 0 && (one->ends == other->ends || one->ends == other->starts)) || one->starts == other->ends;
}

/* The constraints take turns at putting the row off, until they agree. */
static bool
opening_for_row(const Change *change, const Rule *refusing, const ReadView *view, StartSearch *search, Span *found)
{
	List *rules = table_rules(refusing->loads->relid);
	int64 delay = 0;
	int64 tried;

	do
	{
		tried = delay;
		foreach_ptr (const Rule, member, rules)
			if (moves_with(member->definition, refusing->definition) &&
				!delay_under_rule(change, member, view, search, &delay))
				return false;
	} while (delay != tried);
	found->start = search->within.start + delay;
	return true;
}

const char *
hint_to_search(const Rule *rule)
{
	if (rule->loads->window.start == NO_COLUMN)
		return "Ask for less, or make room.";
	return rule->kind != RULE_TABLE ? "Ask for less, or find another window with resched.earliest()."
									: "Ask for less, or find another window with resched.first_opening().";
}

const char *
hint_of_opening(const Change *change, const KeyCheck *check, ReadView *view, bool on_pin)
{
	bool is_booking = check->rule->kind != RULE_TABLE;
	Span span = key_check_new_entry(check)->span;
	StartSearch search = {duration_of(span), {span.start, INSTANT_MAX}, ASSUME_SETTLED, HINT_ROW_LIMIT, 0};
	Span found = span;
	bool opens;

	if (span.start == INSTANT_MIN)
		return "Ask for less, or make room.";
	view->ignored_relid = change->marks.relid;
	view->ignored_tid = *change->marks.added;
	opens = is_booking ? opening_for_booking(change, view, &search, &found)
					   : opening_for_row(change, check->rule, view, &search, &found);
	if (opens && found.start != span.start)
		return psprintf("The earliest window that fits starts at %s.",
						instant_to_cstring(span_as_written(check->rule, found).start, rule_time_type(check->rule)));
	if (!opens && search.rows_left >= 0)
		return "No later window fits either. Ask for less.";
	if (on_pin && brought_pins(check))
		return "Pin other devices, or leave \"pins\" out to have cards chosen.";
	return hint_to_search(check->rule);
}
