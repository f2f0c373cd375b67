/*
 * fuzz_recurrence.c
 *	  A rule that is read has an end and can be followed.  A refusal points into the text.
 */
#include "fuzz.h"

#include "algo/parse/rrule.h"

#define DAYS_FOLLOWED 70

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = terminated(data, size);
	Recurrence rule;
	RecurrenceFault fault = recurrence_parse(text, &rule);

	if (fault.status == RECURRENCE_OK)
	{
		Day first = (Day) size * 31 - 2000;

		REQUIRE(rule.interval > 0 && (rule.count > 0) != (rule.until_kind != UNTIL_NONE));
		for (Day day = first + 1; day < first + DAYS_FOLLOWED; day++)
			if (recurrence_falls_on(&rule, first, day) && rule.frequency == FREQUENCY_DAILY)
				REQUIRE((day - first) % rule.interval == 0);
	}
	else if (fault.length > 0)
		REQUIRE(fault.part >= text && fault.part + fault.length <= text + size);
	test_allocator_reset();
	return 0;
}
