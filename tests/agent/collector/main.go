// The OpenTelemetry Collector's own OTLP receiver, on the loopback address given as the argument.
//
// It prints "ready", and then a line of JSON for each profile that it takes. The pipeline behind it refuses
// for good any request with the resource attribute service.name=refused.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

type summary struct {
	Service string                       `json:"service"`
	Type    string                       `json:"type"`
	Totals  map[string]int64             `json:"totals"` // By the name of the outermost function.
	Links   map[string]map[string]string `json:"links"`  // The attributes of the samples of each trace.
}

func summarize(tables pprofile.ProfilesDictionary, service string, profile pprofile.Profile) summary {
	text := func(index int32) string { return tables.StringTable().At(int(index)) }
	result := summary{service, text(profile.SampleType().TypeStrindex()), map[string]int64{}, map[string]map[string]string{}}
	for _, sample := range profile.Samples().All() {
		locations := tables.StackTable().At(int(sample.StackIndex())).LocationIndices()
		root := tables.LocationTable().At(int(locations.At(locations.Len() - 1)))
		function := tables.FunctionTable().At(int(root.Lines().At(0).FunctionIndex()))
		result.Totals[text(function.NameStrindex())] += sample.Values().At(0)
		if sample.LinkIndex() == 0 {
			continue
		}
		attributes := map[string]string{}
		for _, index := range sample.AttributeIndices().All() {
			attribute := tables.AttributeTable().At(int(index))
			attributes[text(attribute.KeyStrindex())] = attribute.Value().AsString()
		}
		result.Links[tables.LinkTable().At(int(sample.LinkIndex())).TraceID().String()] = attributes
	}
	return result
}

func consume(_ context.Context, request pprofile.Profiles) error {
	for _, resource := range request.ResourceProfiles().All() {
		service, _ := resource.Resource().Attributes().Get("service.name")
		if service.Str() == "refused" {
			return consumererror.NewPermanent(errors.New("this service is not welcome"))
		}
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				check(json.NewEncoder(os.Stdout).Encode(summarize(request.Dictionary(), service.Str(), profile)))
			}
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx := context.Background()
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": os.Args[1]}).Unmarshal(config))
	pipeline, err := xconsumer.NewProfiles(consume)
	check(err)
	receiver, err := factory.CreateProfiles(ctx, receivertest.NewNopSettings(factory.Type()), config, pipeline)
	check(err)
	check(receiver.Start(ctx, componenttest.NewNopHost()))
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
}
