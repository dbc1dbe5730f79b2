package client_test

import (
	"context"
	"fmt"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

func ExampleNew() {
	server := startFakeBroker()
	defer server.Close()

	broker := client.New(nil, server.URL, "brk_example")
	response, err := broker.Sessions.StartSession(context.Background(), &brokerv1.StartSessionRequest{
		Project:   "acme/web/shop",
		Goal:      "Fix the failing checkout test.",
		RequestId: "chat-message-1001", // A retry with the same ID returns the same session.
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(response.GetSession().GetId(), client.Word(response.GetSession().GetStatus()))
	// Output: 42 created
}

func ExampleRefusalOf() {
	server := startFakeBroker()
	defer server.Close()

	broker := client.New(nil, server.URL, "brk_example")
	_, err := broker.Sessions.StartSession(context.Background(), &brokerv1.StartSessionRequest{
		OnBehalfOf: "reporter",
		Project:    "acme/web/shop",
		Goal:       "Fix the failing checkout test.",
	})
	if refusal := client.RefusalOf(err); refusal != nil {
		// Match on Reason, and show Guidance to the user.
		fmt.Println("reason:", refusal.Reason)
		fmt.Println("fixed by:", refusal.FixedBy)
		fmt.Println("retryable:", refusal.Retryable)
	}
	// Output:
	// reason: ROLE_TOO_LOW
	// fixed by: operator
	// retryable: false
}

func ExampleClient_Watch() {
	server := startFakeBroker()
	defer server.Close()

	broker := client.New(nil, server.URL, "brk_example")
	finalSession, err := broker.Watch(context.Background(), 42, func(session *brokerv1.Session) error {
		fmt.Println("status:", client.Word(session.GetStatus()))
		return nil
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("session", finalSession.GetId(), "has ended")
	// Output:
	// status: created
	// status: running
	// status: finished
	// session 42 has ended
}

func ExampleRetry() {
	server := startFakeBroker() // Its first GetSession call fails with the code Unavailable.
	defer server.Close()

	broker := client.New(nil, server.URL, "brk_example")
	// Retry has no timeout other than that of its context.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	response, err := client.Retry(ctx, func() (*brokerv1.GetSessionResponse, error) {
		fmt.Println("calling GetSession")
		return broker.Sessions.GetSession(ctx, &brokerv1.GetSessionRequest{SessionId: 42})
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(client.Word(response.GetSession().GetStatus()))
	// Output:
	// calling GetSession
	// calling GetSession
	// running
}

func ExampleWord() {
	fmt.Println(client.Word(brokerv1.SessionStatus_SESSION_STATUS_INPUT_REQUIRED))
	// Output: input_required
}
