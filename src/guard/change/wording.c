/*
 * wording.c
 *	  The parts of sentences that the guard's messages share.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "guard/change/wording.h"
#include "tables/constraint/user_rules.h"

Span
span_as_written(const Rule *rule, Span span)
{
	const WindowColumns *window = &rule->loads->window;

	return (Span){window->open_start ? instant_before(span.start, window->type) : span.start,
				  window->closed_end ? instant_before(span.end, window->type) : span.end};
}

char *
word_place(const Rule *rule, const Datum *key, Span span)
{
	bool opens = rule->kind != RULE_TABLE || rule_key(rule)->count == 0;
	StringInfoData place;

	initStringInfo(&place);
	if (!opens)
	{
		for (int i = 0; i < rule_key(rule)->count; i++)
			appendStringInfo(&place, "%s%s", i == 0 ? "For (" : ", ", quote_identifier(rule->loads->names[i]));
		appendStringInfo(&place, ")=(%s), ", key_to_cstring(rule_key(rule), key));
	}
	if (rule->loads->window.start == NO_COLUMN)
		return opens ? "In all, " : place.data;
	span = span_as_written(rule, span);
	if (span_contains(span, SPAN_ALWAYS))
		appendStringInfo(&place, "%s all time, ", opens ? "Over" : "over");
	else
		appendStringInfo(&place,
						 "%s %s to %s, ",
						 opens ? "From" : "from",
						 instant_to_cstring(span.start, rule_time_type(rule)),
						 instant_to_cstring(span.end, rule_time_type(rule)));
	return place.data;
}

const char *
word_dimension(const Rule *rule, const Dimensions *dimensions, int dimension)
{
	if (rule->kind != RULE_TABLE || desc_has_resources(rule->loads))
		return dimension_name(dimensions, dimension);
	if (rule->bounds != NULL)
		return rule->bounds->supplies ? "the supply" : rule->bounds->names[rule->bounds->amount];
	return rule->loads->amount == NO_COLUMN || rule->loads->derived != NULL ? "the limit"
																			: rule->loads->names[rule->loads->amount];
}

const char *
word_amount(const Dimensions *dimensions, int dimension, Amount amount)
{
	return amount >= AMOUNT_UNLIMITED / 2 ? "unending hours" : dimension_figure(dimensions, dimension, amount);
}
