// Command service is an example of an internal service that calls the broker. It starts sessions on behalf of users,
// handles a refusal by its reason, and watches a session until it ends.
//
// Start `broker dev`, and use the token that it prints for chatops:
//
//	BROKER_TOKEN=… go run ./examples/service
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

func main() {
	brokerURL := cmp.Or(os.Getenv("BROKER_URL"), "http://127.0.0.1:8080")
	broker := client.New(nil, brokerURL, os.Getenv("BROKER_TOKEN"))
	for _, username := range []string{"reporter", "developer"} {
		if err := runSession(context.Background(), broker, username); err != nil {
			log.Fatal(err)
		}
	}
}

// runSession starts a session on behalf of username, and prints its status changes and its result. If the role of the
// user is too low, it prints the refusal instead.
func runSession(ctx context.Context, broker *client.Client, username string) error {
	response, err := broker.Sessions.StartSession(ctx, &brokerv1.StartSessionRequest{
		OnBehalfOf: username,
		Project:    "acme/web/shop",
		Goal:       "Fix the failing checkout test.",
		// A real service uses the ID of the triggering event, such as a chat message, so that a retry cannot start a
		// second session.
		RequestId: rand.Text(),
	})
	if refusal := client.RefusalOf(err); refusal != nil && refusal.Reason == brokerv1.Reason_ROLE_TOO_LOW {
		fmt.Printf("%s was refused with %s, which a %s can fix:\n%s\n\n",
			username, refusal.Reason, refusal.FixedBy, refusal.Guidance)
		return nil
	}
	if err != nil {
		return err
	}

	finalSession, err := broker.Watch(ctx, response.GetSession().GetId(), func(session *brokerv1.Session) error {
		fmt.Printf("The session of %s is %s.\n", username, client.Word(session.GetStatus()))
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Println(finalSession.GetMessage())
	return nil
}
