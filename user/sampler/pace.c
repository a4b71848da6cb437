#include "sampler/pace.h"

#define COST_OF_WAKING (20 * NS_PER_US)
#define LONGEST_REST (40 * NS_PER_MS)
#define LONGEST_REST_FROM_OTHERS (500 * NS_PER_MS)
#define ALERT_FOR NS_PER_S

bool pace_listens(struct pace *pace, u64 now)
{
	if (now >= pace->rest_until)
		pace->rest_until = 0;
	return !pace->rest_until;
}

void pace_spend(struct pace *pace, bool are_ours, u64 began, u64 ended)
{
	struct budget *budget = are_ours ? &pace->ours : &pace->others;
	u64 cost = ended - began + COST_OF_WAKING;

	pace->alert_until = are_ours ? ended + ALERT_FOR : pace->alert_until;

	/* No sample tells that one library has taken another's place, so a rest would hide that for long. */
	bool is_alert = ended < pace->alert_until;
	u64 longest = is_alert ? LONGEST_REST : LONGEST_REST_FROM_OTHERS;

	budget_spend(budget, began, began + (is_alert ? cost * pace->ours.parts / budget->parts : cost));
	/* A storm that is over leaves no debt. */
	budget->paid_until = MIN(budget->paid_until, ended + budget->burst * budget->parts + 2 * longest);

	u64 until = MAX(MIN(budget_free_at(budget), ended + longest), ended);

	/* Events of our own may cut short a rest from those of others. */
	if (!pace->rest_until || (are_ours && until < pace->rest_until))
		pace->rest_until = until > ended || pace->rest_until ? until : 0;
}
