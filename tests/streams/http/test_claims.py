"""Unsupported claims through the guardrail's endpoints, on the real models."""

FEES, QUESTION = "A domestic wire costs $25. An international wire costs $45.", "What is a domestic wire?"
WRONG = "A domestic wire costs $45."
BLOCKING = {"unsupported_claim": {"categories": {"contradicted": "block"}}}


def test_the_generic_guardrail_holds_an_answer_against_its_requests_system_message(serve, real_monitor):
    server = serve(real_monitor, policy=BLOCKING)
    messages = [{"role": "system", "content": FEES}, {"role": "user", "content": QUESTION}]
    assert server.guard("request", structured_messages=messages)["action"] == "NONE"
    reply = server.guard("response", WRONG)
    assert reply["blocked_reason"] == "The answer was blocked: possible unsupported claim (contradicted)."


def test_claims_that_outlast_the_timeout_are_a_gap(serve, real_monitor):
    server = serve(real_monitor, http={"claim_timeout": 1e-9})
    verdict = server.score(context=FEES, prompt=QUESTION, response=WRONG).json()
    assert (verdict["action"], verdict["gaps"]) == ("allow", ["unchecked_claim"])
