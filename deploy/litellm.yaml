# A LiteLLM proxy with sae-monitor as its guardrail. docs/integrate.md explains the variables.
model_list:
  - model_name: chatbot
    litellm_params:
      model: os.environ/CHAT_MODEL
      api_base: os.environ/CHAT_API_BASE
      api_key: os.environ/CHAT_API_KEY

guardrails:
  - guardrail_name: sae-monitor
    litellm_params:
      guardrail: generic_guardrail_api
      api_base: os.environ/GUARDRAIL_URL
      api_key: os.environ/SAE_MONITOR_API_KEY  # may be unset while the guardrail is on loopback
      default_on: true
      # Both are needed: an answer is judged with the prompt that pre_call sent.
      mode: [pre_call, post_call]
      # With fail_open, traffic passes unchecked while the guardrail is down or overloaded.
      unreachable_fallback: fail_closed
      # Without this, a streamed answer reaches the user before it has been judged.
      streaming_buffer_until_moderated: true

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY

litellm_settings:
  telemetry: false
