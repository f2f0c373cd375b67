/*
 * verify.c
 *	  Checking a key's tallies, and what was decided by them, against a scan.
 *
 * A scan's snapshot is taken before the tallies are read.  So they must count every row that it shows as committed.
 * Rows in flight may not have been debited yet.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "guard/tally/consult.h"

static void
report_fault(const Consultation *consultation, int dimension, const char *detail)
{
	const Rule *rule = consultation->check->rule;

	ereport(ERROR,
			errcode(ERRCODE_INTERNAL_ERROR),
			errmsg("a scan contradicts a tally of %s \"%s\" in dimension \"%s\"",
				   rule->kind == RULE_QUOTA ? "the quotas of constraint" : "constraint",
				   rule->name,
				   dimension_name(consultation->kt->timeline.dimensions, dimension)),
			errdetail_internal("%s", detail));
}

static void
verify_line(const Consultation *consultation, int dimension, const TallyCopy *copy, const KeyTimeline *kt)
{
	const Tally *scanned = tallies_of_timeline(&kt->timeline, kt->loads_span, &dimension, 1);

	if (tally_exceeds(scanned, &copy->tally))
		report_fault(consultation, dimension, "More is committed than the tally allows for.");
	if (copy->lapses > kt->view->clock && tally_exceeds(&copy->tally, scanned))
		report_fault(consultation, dimension, "Less is booked than the tally takes to be committed.");
}

/* Returns false if the era has ended, so that a scan could differ with reason. */
static bool
copy_tallies(const Consultation *consultation, TallyCopy *copies)
{
	Era era;

	if (!era_read(consultation->check->rule, &era))
		return false;
	for (int i = 0; i < consultation->line_count; i++)
		copies[i] = store_debit(&consultation->lines[i].name, &era, NULL, 0, consultation->kt->loads_span);
	return era_read(consultation->check->rule, &era) && era_has_same_arrivals(&consultation->era, &era);
}

/* The look's own snapshot will not do, since a refill may have seen other quotas or devices than it does. */
static void
verify_lines(const Consultation *consultation)
{
	const KeyCheck *check = consultation->check;
	TallyCopy *copies = palloc(consultation->line_count * sizeof(TallyCopy));
	const KeyTimeline *kt;
	ReadView view;

	if (!era_is_quiet(check->rule))
		return;
	view = view_begin_in_flight();
	view.as_another = true;
	if (copy_tallies(consultation, copies))
	{
		view.clock = GetCurrentTimestamp();
		kt = key_check_read(check, &view, PINS_NONE, check->growth.hull);
		for (int i = 0; i < consultation->line_count && tallies_suit(kt); i++)
			verify_line(consultation, consultation->lines[i].dimension, &copies[i], kt);
	}
	view_end(&view);
}

static int
count_own_entries(const Timeline *timeline)
{
	int count = 0;

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
		count += entry->role == ROLE_LOAD && entry->row_state == ROW_OWN_INSERT;
	return count;
}

static bool
has_lapsed(const Consultation *consultation, Instant clock)
{
	for (const Line *line = consultation->lines; line < consultation->lines + consultation->line_count; line++)
		if (line->copy.birth != 0 && line->copy.lapses <= clock)
			return true;
	return false;
}

/* A scan also counts our rows whose checks are still to come, and may refuse in their place. */
static void
verify_decision(const Consultation *consultation, const KeyTimeline *kt)
{
	Finding decided = consultation->finding;
	Finding scanned = key_check_judge(consultation->check, kt);

	if (count_own_entries(&kt->timeline) != count_own_entries(&consultation->kt->timeline))
		return;
	if (decided.verdict == VERDICT_FITS && scanned.verdict == VERDICT_FULL && !era_saw_own_removal())
		report_fault(consultation, scanned.dimension, "The change was accepted, and does not fit.");
	if (decided.verdict == VERDICT_FULL && scanned.verdict == VERDICT_FITS &&
		!has_lapsed(consultation, kt->view->clock))
		report_fault(consultation, decided.dimension, "The change was refused, and fits.");
}

/* A refill may have had a later clock than the look, and so fewer holds. */
void
tallies_verify(const Consultation *consultation, const ReadView *view)
{
	const KeyCheck *check = consultation->check;
	ReadView later = *view;

	later.clock = GetCurrentTimestamp();
	verify_decision(consultation, key_check_read(check, &later, check->pins, check->growth.hull));
	verify_lines(consultation);
}
