/*
 * consult.c
 *	  Deciding a check from its key's tallies, without reading the key's loads.
 *
 * A tally stands in for the loads only.  The bounds are read as for any look, and the same judge decides, so a lowering
 * has nothing to tell the tallies.  src/guard/README.md gives the rules.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"

#include "guard/tally/consult.h"
#include "guard/tally/settings.h"
#include "tables/constraint/user_rules.h"
#include "util/pg_allocator.h"

/* A refusal that scans gives exact figures and looks for another window, so it is given up later than an acceptance. */
#define REFUSAL_THRESHOLD_FACTOR 32

/* With no more stretches than this, nothing is saved by first trying their summary. */
#define FEW_STRETCHES 8

/* Owners share the gauges of the accounts above them, and a gauge's name says whose it is. */
static int
key_columns_named(const Rule *rule)
{
	return rule->kind == RULE_QUOTA ? 0 : rule_key(rule)->count;
}

static bool
may_have_tallies(const KeyCheck *check)
{
	const Rule *rule = check->rule;

	if (check->added_count == 0 || !store_may_have_rule(rule->id))
		return false;
	return key_columns_named(rule) == 0 || !store_is_open() ||
		   store_may_have_key(rule->id, key_hash(rule_key(rule), check->key));
}

static void
void_key(const KeyCheck *check)
{
	if (key_columns_named(check->rule) == 0 || !store_is_open())
		tallies_void(check->rule);
	else
		store_drop_key(check->rule->id, key_hash(rule_key(check->rule), check->key));
}

static void
spell_key(StringInfo spelling, const KeyShape *shape, const Datum *key, int count)
{
	for (int i = 0; i < count; i++)
	{
		const KeyColumn *column = &shape->columns[i];
		int size = (int) datumEstimateSpace(key[i], false, column->by_value, column->length);
		char *end;

		enlargeStringInfo(spelling, size);
		end = spelling->data + spelling->len;
		datumSerialize(key[i], false, column->by_value, column->length, &end);
		spelling->len += size;
	}
}

static TallyName
name_of(const KeyCheck *check, int dimension)
{
	const Dimensions *dimensions = check->versions.dimensions;
	int key_count = key_columns_named(check->rule);
	TallyName name = {.rule = check->rule->id};

	initStringInfo(&name.spelling);
	appendStringInfoChar(&name.spelling, (char) dimension_class(dimensions, dimension));
	appendBinaryStringInfo(&name.spelling, dimension_name(dimensions, dimension), dimensions->items[dimension].length);
	name.dimension_hash = hash_bytes((const unsigned char *) name.spelling.data, name.spelling.len);
	name.key_hash = key_count == 0 ? name.dimension_hash : key_hash(rule_key(check->rule), check->key);
	appendBinaryStringInfo(&name.spelling, (const char *) &dimensions->items[dimension].length, sizeof(int));
	spell_key(&name.spelling, rule_key(check->rule), check->key, key_count);
	return name;
}

static KeyTimeline *
read_added(const KeyCheck *check, ReadView *view)
{
	KeyTimeline *kt = key_timeline_create(rule_current(check->rule), view, check->versions.dimensions, check->key);

	kt->unwritten = check->added;
	kt->unwritten_count = check->added_count;
	kt->only_unwritten = true;
	view->pins = check->pins;
	view->unlimited_loads = true;
	key_timeline_read_timeless(kt);
	key_timeline_read_span(kt, check->growth.hull);
	view->unlimited_loads = false;
	return kt;
}

/* Outside its growth, an updated row holds no more than the version that has been counted. */
static int
find_debits(const Consultation *consultation, int dimension, Debit *debits)
{
	const Timeline *timeline = &consultation->kt->timeline;
	int count = 0;

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
	{
		Amount amount = entry->role == ROLE_LOAD ? entry_amount(timeline, entry, dimension, 0) : 0;

		if (amount > 0)
			debits[count++] = (Debit){span_intersect(entry->span, consultation->check->growth.hull), amount};
	}
	return count;
}

static void
open_lines(Consultation *consultation, bool with_debits)
{
	const KeyTimeline *kt = consultation->kt;
	const Dimensions *dimensions = kt->timeline.dimensions;
	Debit *debits = palloc(kt->timeline.entry_count * sizeof(Debit));

	consultation->lines = palloc(dimensions->count * sizeof(Line));
	consultation->line_count = 0;
	for (int i = 0; i < dimensions->count; i++)
	{
		bool is_tallied = dimension_is_judged(dimensions, i) && dimension_class(dimensions, i) != CLASS_PIN;
		int count = is_tallied ? find_debits(consultation, i, debits) : 0;
		Line *line = &consultation->lines[consultation->line_count];

		if (count == 0)
			continue;
		*line = (Line){.dimension = i, .name = name_of(consultation->check, i)};
		line->copy = store_debit(&line->name, &consultation->era, debits, with_debits ? count : 0, kt->loads_span);
		consultation->line_count++;
	}
}

/* The tally has the change's own load, so it takes the place of that. */
static bool
has_room(const Consultation *consultation, KeyTimeline *bounds, int dimension, const Tally *tally)
{
	int entry_count = bounds->timeline.entry_count;
	int holding_count = bounds->timeline.holding_count;
	Verdict verdict;

	tally_enter_most(tally, bounds->loads_span, dimension, &bounds->timeline);
	verdict = key_check_judge(consultation->check, bounds).verdict;
	bounds->timeline.entry_count = entry_count;
	bounds->timeline.holding_count = holding_count;
	return verdict == VERDICT_FITS;
}

static bool
line_has_room(const Consultation *consultation, KeyTimeline *bounds, const Line *line)
{
	const Tally *tally = &line->copy.tally;
	Tally summary;

	if (tally->count > FEW_STRETCHES)
	{
		summary = tally_summary(&pg_allocator, tally, bounds->loads_span);
		if (has_room(consultation, bounds, line->dimension, &summary))
			return true;
	}
	return has_room(consultation, bounds, line->dimension, tally);
}

static Bitmapset *
find_unsettled(const Consultation *consultation)
{
	KeyTimeline bounds = key_timeline_copy(consultation->kt);
	Bitmapset *unsettled = NULL;

	for (int i = 0; i < bounds.timeline.entry_count; i++)
		if (bounds.timeline.entries[i].role == ROLE_LOAD)
			bounds.timeline.entries[i].count = 0;
	for (const Line *line = consultation->lines; line < consultation->lines + consultation->line_count; line++)
		if (!line_has_room(consultation, &bounds, line))
			unsettled = bms_add_member(unsettled, line->dimension);
	return unsettled;
}

/* A transaction that has removed something may be let off, which only a scan can tell. */
static Finding
judge_by_least(const Consultation *consultation)
{
	KeyTimeline lower = key_timeline_copy(consultation->kt);

	if (era_saw_own_removal() || consultation->check->may_repeat)
		return (Finding){.verdict = VERDICT_UNDECIDED};
	for (const Line *line = consultation->lines; line < consultation->lines + consultation->line_count; line++)
		tally_enter_least(&line->copy.tally, lower.loads_span, line->dimension, &lower.timeline);
	return key_check_judge(consultation->check, &lower);
}

static bool
is_costly_to_refuse(const Consultation *consultation, int dimension)
{
	for (const Line *line = consultation->lines; line < consultation->lines + consultation->line_count; line++)
		if (line->dimension == dimension)
			return line->copy.birth != 0 && line->copy.cost >= (int64) tally_threshold * REFUSAL_THRESHOLD_FACTOR;
	return false;
}

/* Returns whether a refill could change the finding. */
static bool
judge_lines(Consultation *consultation)
{
	Finding by_least;

	consultation->unsettled = find_unsettled(consultation);
	if (consultation->unsettled == NULL)
	{
		consultation->finding.verdict = VERDICT_FITS;
		return false;
	}
	by_least = judge_by_least(consultation);
	if (by_least.verdict == VERDICT_FULL && is_costly_to_refuse(consultation, by_least.dimension) &&
		!era_may_be_ending(consultation->check->rule, &consultation->era))
		consultation->finding = by_least;
	return by_least.verdict != VERDICT_FULL;
}

/* Returns false if the key can have no tallies for now. */
static bool
consultation_open(Consultation *consultation, ReadView *view, bool with_debits)
{
	const KeyCheck *check = consultation->check;

	if (check->added_count < 0 || tally_threshold < 0 || !era_read(check->rule, &consultation->era) || !store_is_open())
		return false;
	consultation->kt = read_added(check, view);
	if (key_timeline_is_uncertain(consultation->kt))
		return false;
	open_lines(consultation, with_debits);
	return true;
}

static void
decide(Consultation *consultation, const ReadView *view)
{
	consultation->has_refilled = judge_lines(consultation) && tallies_refill(consultation);
	if (consultation->has_refilled)
	{
		open_lines(consultation, false);
		(void) judge_lines(consultation);
	}
	if (check_tallies)
		tallies_verify(consultation, view);
}

Consultation
tallies_consult(const KeyCheck *check, ReadView *view)
{
	Consultation consultation = {.check = check, .finding = {.verdict = VERDICT_UNDECIDED}};

	if (may_have_tallies(check) && !consultation_open(&consultation, view, true))
		void_key(check);
	if (consultation.lines != NULL && tallies_suit(consultation.kt))
		decide(&consultation, view);
	if (consultation.has_refilled || consultation.finding.verdict != VERDICT_UNDECIDED)
		tallies_count(consultation.has_refilled ? VERDICT_UNDECIDED : consultation.finding.verdict);
	return consultation;
}

void
tallies_offer(const Consultation *consultation, const KeyTimeline *scanned, ReadView *view)
{
	Consultation offer = *consultation;

	if (offer.check->added_count == 0 || span_is_empty(scanned->loads_span))
		return;
	if (!offer.has_refilled)
		tallies_count(VERDICT_UNDECIDED);
	if (key_timeline_cost(scanned) < tally_threshold || !tallies_suit(scanned))
		return;
	if (offer.lines == NULL && consultation_open(&offer, view, false))
		offer.unsettled = find_unsettled(&offer);
	for (const Line *line = offer.lines; line < offer.lines + offer.line_count; line++)
		if (bms_is_member(line->dimension, offer.unsettled) && !bms_is_member(line->dimension, offer.kt->untallied))
			store_offer(&line->name, &offer.era, key_timeline_cost(scanned));
}
